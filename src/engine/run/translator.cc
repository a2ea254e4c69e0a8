#include "engine/run/translator.h"

#include <utility>

namespace convoy::engine {

void Translator::start(const Plan& plan, const Task& task) {
  plan_ = &plan;
  task_ = &task;
  work_.scaling = task.scaling;
}

// In place, since copying a record that has just been written field by field stalls the CPU.
void Translator::add_operand(const coll::Operand& operand, uint64_t passed) {
  gpu::Operand& added = work_.operands.emplace_back();
  if (operand.space == coll::Space::scratch || operand.space == coll::Space::net) {
    char* base = operand.space == coll::Space::net
                     ? bases_.net.for_queue
                     : (*bases_.scratch)[cluster_.index_of(operand.index)];
    added.address = base + (lane_start_ + operand.offset) * plan_->encoding.stretch;
    added.reuse = bases_.scratch_reuse;
    return;
  }
  const auto& blocks =
      operand.space == coll::Space::input ? task_->input
      : operand.space == coll::Space::output
          ? task_->output
          : (*bases_.their_blocks)[operand.space == coll::Space::their_input ? 0 : 1];
  added = blocks[operand.index];
  added.skip(operand.offset + passed);
  if (operand.space == coll::Space::output) added.reuse = bases_.output_reuse;
}

// Only a plain copy can follow a layout, so any other piece gets its input packed first.
void Translator::pack_sources(uint64_t& packed) {
  const gpu::Piece& piece = work_.pieces.back();
  if (piece.sources == 1 && !plan_->encoding.partial) return;
  const coll::Pipeline& pipeline = plan_->problem.pipeline;
  char* after_the_lanes = (*bases_.scratch)[cluster_.index_of(task_->problem.rank)] +
                          pipeline.lanes * plan_->schedule.lane_bytes * plan_->encoding.stretch;
  for (uint32_t i = 0; i < piece.sources; ++i) {
    gpu::Operand& source = work_.operands[piece.first + i];
    if (source.layout == nullptr) continue;
    const gpu::Operand place{after_the_lanes + packed};
    packing_.add_copy(place, std::exchange(source, place), piece.bytes);
    packed += round_up(piece.bytes, gpu::kWidestAccess);
  }
}

bool Translator::submit(const coll::Step& step, uint64_t round, gpu::Queue& queue) {
  const coll::Pipeline& pipeline = plan_->problem.pipeline;
  const bool converts = traits(task_->kernel).wide_size > 0;
  lane_start_ = round % pipeline.lanes * plan_->schedule.lane_bytes;
  work_.clear();
  uint64_t packed = 0;
  bool only_copies = true;
  for (const coll::Piece& piece : view(plan_->schedule.pieces, step.pieces)) {
    const uint64_t bytes = plan_->schedule.bytes_in_round(piece, round);
    if (bytes == 0) continue;
    work_.pieces.emplace_back() = {bytes, static_cast<uint32_t>(work_.operands.size()),
                                   static_cast<uint16_t>(piece.sources),
                                   static_cast<uint16_t>(piece.destinations)};
    const uint64_t passed = plan_->schedule.offset_of(piece, round);
    for (const coll::Operand& operand : plan_->schedule.operands_of(piece))
      add_operand(operand, passed);
    only_copies = only_copies && plan_->is_plain_copy(piece, task_->kernel);
    for (uint32_t i = 0; converts && i < piece.sources + piece.destinations; ++i)
      work_.operands[work_.pieces.back().first + i].format = plan_->format_of(piece, i);
    if (task_->strided) pack_sources(packed);
  }
  if (work_.pieces.empty()) return false;
  if (packed > 0) {
    queue.run(packing_);
    packing_.clear();
  }
  work_.kernel = only_copies ? gpu::Kernel::copy_u8 : task_->kernel;
  queue.run(work_);
  return true;
}

}  // namespace convoy::engine
