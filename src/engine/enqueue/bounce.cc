#include "engine/enqueue/bounce.h"

namespace convoy::engine {
namespace {

// A round takes a chunk from each part of a block's segment.
uint64_t bytes_per_block(const coll::Schedule& schedule) {
  return schedule.stride / schedule.part_bytes * schedule.pass_bytes;
}

template <class AnyTask>
auto& blocks_in(AnyTask& task, coll::Space space) {
  return space == coll::Space::input ? task.input : task.output;
}

}  // namespace

Bounce::Sides Bounce::needed_by(const Task& task, bool has_tables) {
  const bool follows_gaps = has_tables && task.kernel == gpu::Kernel::copy_u8;
  const auto is_awkward = [&](const std::vector<gpu::Operand>& blocks) {
    return std::any_of(blocks.begin(), blocks.end(), [&](const gpu::Operand& block) {
      return (block.layout != nullptr && !follows_gaps) ||
             reinterpret_cast<uintptr_t>(block.address) % traits(task.kernel).alignment != 0;
    });
  };
  return {is_awkward(task.input) || obstacle_to_stripes(task) == Reason::flags_overlap,
          is_awkward(task.output)};
}

uint64_t Bounce::bytes_per_side(const Plan& plan) {
  using C = coll::Collective;
  const C kind = family(plan.problem.collective);
  const bool has_block_per_rank =
      kind == C::reduce_scatter || (!traits(kind).reduces && kind != C::bcast);
  return bytes_per_block(plan.schedule) * (has_block_per_rank ? plan.problem.ranks : 1);
}

void Bounce::begin(const Plan& plan, const Task& task, Sides sides, char* buffer) {
  plan_ = &plan;
  task_ = &task;
  sides_ = sides;
  buffer_ = buffer;
  bounced_plan_ = plan;
  bounced_task_ = task;
  const coll::Schedule& schedule = plan.schedule;
  for (const coll::Space space : {coll::Space::input, coll::Space::output}) {
    if (!takes(space)) continue;
    char* next = buffer + (space == coll::Space::input ? 0 : bytes_per_side(plan));
    for (gpu::Operand& block : blocks_in(bounced_task_, space)) {
      block = {next};
      next += bytes_per_block(schedule);
    }
  }
  for (coll::Operand& operand : bounced_plan_.schedule.operands) {
    if (takes(operand.space))
      operand.offset = operand.offset / schedule.part_bytes * schedule.pass_bytes;
  }
}

// The kernel adds what the earlier rounds have taken.
gpu::RunParameters Bounce::for_round(uint64_t round, gpu::RunParameters parameters) const {
  const auto passed = static_cast<int64_t>(plan_->schedule.offset_of(round));
  if (sides_.input) parameters.input = displace(parameters.input, -passed);
  if (sides_.output) parameters.output = displace(parameters.output, -passed);
  parameters.first_turn = round;
  parameters.end_turn = round + 1;
  parameters.enqueued.is_last = round + 1 == plan_->schedule.rounds;
  return parameters;
}

void Bounce::each_copy(uint64_t round, bool results, Copy copy) const {
  const coll::Schedule& schedule = plan_->schedule;
  const gpu::KernelTraits& kernel = traits(task_->kernel);
  const uint64_t passed = schedule.offset_of(round);
  for (const coll::Piece& piece : schedule.pieces) {
    const uint64_t bytes = schedule.bytes_in_round(piece, round);
    for (uint32_t i = 0; i < piece.sources + piece.destinations && bytes > 0; ++i) {
      const coll::Operand& operand = schedule.operands[piece.first + i];
      // A destination's padding must come back as it was.
      const bool is_source = i < piece.sources;
      if (!takes(operand.space) || (results ? is_source : !is_source && !kernel.padded)) continue;
      gpu::Operand user = blocks_in(*task_, operand.space)[operand.index];
      user.skip(operand.offset + passed);
      const char* block = blocks_in(bounced_task_, operand.space)[operand.index].address;
      copy(block - buffer_ + bounced_plan_.schedule.operands[piece.first + i].offset, user,
           bytes - kernel.trailing_padding);
    }
  }
}

}  // namespace convoy::engine
