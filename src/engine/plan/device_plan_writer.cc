#include "engine/plan/device_plan_writer.h"

#include "coll/builder.h"

namespace convoy::engine {
namespace {

using gpu::DevicePlan;

// Of the first block that has data, or else the number of blocks.
size_t first_with_data(const std::vector<uint64_t>& blocks) {
  return std::find_if(blocks.begin(), blocks.end(), [](uint64_t bytes) { return bytes > 0; }) -
         blocks.begin();
}

char* start_of(const std::vector<gpu::Operand>& operands, const std::vector<uint64_t>& blocks) {
  const size_t first = first_with_data(blocks);
  return first < blocks.size() ? operands[first].address : nullptr;
}

uint64_t as_number(const char* address) { return reinterpret_cast<uintptr_t>(address); }

template <class T>
void append(std::vector<char>& bytes, const T* items, size_t count) {
  static_assert(std::has_unique_object_representations_v<T>, "plans are compared as bytes");
  const auto* first = reinterpret_cast<const char*>(items);
  bytes.insert(bytes.end(), first, first + count * sizeof(T));
}

}  // namespace

Reason obstacle_to_stripes(const Task& task) {
  const auto has_gaps = [](const std::vector<gpu::Operand>& blocks) {
    return std::any_of(blocks.begin(), blocks.end(),
                       [](const gpu::Operand& block) { return block.layout != nullptr; });
  };
  if (task.strided || has_gaps(task.input) || has_gaps(task.output)) return Reason::flags_gaps;
  const coll::Problem& problem = task.problem;
  if (!problem.in_place || family(problem.collective) != coll::Collective::reduce_scatter)
    return Reason::none;
  // The result would then lie across a later block of the input, at another offset.
  const bool overlaps =
      problem.output[0] > 0 && problem.output[0] > problem.input[first_with_data(problem.input)];
  return overlaps ? Reason::flags_overlap : Reason::none;
}

void DevicePlanWriter::write(const Plan& plan, const Task& task,
                             const std::vector<MemberMemory>& members) {
  plan_ = &plan;
  task_ = &task;
  members_ = &members;
  const coll::Schedule& schedule = plan.schedule;
  // Packets would read the padding of the last element, which may lie beyond the allocation.
  const bool fits_packets =
      traits(task.kernel).size <= gpu::kPayloadBytes && !traits(task.kernel).padded;
  uses_ll_ = only_pushes(plan.choice.algorithm) && schedule.rounds == 1 &&
             2 * schedule.lane_bytes <= inbox_bytes_ && fits_packets;
  parameters_ = {};
  // A peer may well be a round behind, and a slow link carries 32 bytes in a nanosecond.
  parameters_.parking.patience = gpu::kPatience + schedule.lane_bytes / 32;
  parameters_.input = start_of(task.input, task.problem.input);
  parameters_.output = start_of(task.output, task.problem.output);
  parameters_.scaling = task.scaling;

  steps_.clear();
  pieces_.clear();
  operands_.clear();
  for (const coll::Step& step : schedule.steps) write_step(step, &step == &schedule.steps.back());
  write_header();
  device_plan_.clear();
  append(device_plan_, &header_, 1);
  append(device_plan_, steps_.data(), steps_.size());
  append(device_plan_, pieces_.data(), pieces_.size());
  append(device_plan_, operands_.data(), operands_.size());
  device_plan_.resize(round_up(device_plan_.size(), gpu::kWidestAccess));
  if (device_plan_.size() > DevicePlan::kMaxBytes) fail("a schedule is too long for a kernel");
}

void DevicePlanWriter::write_header() {
  // What a warp moves with all its loads in flight.
  constexpr uint64_t kLeastStripe = 2 * kKiB;
  const coll::Schedule& schedule = plan_->schedule;
  const uint64_t stripe = std::max(
      round_up(divide_up(schedule.pass_bytes, most_blocks_), coll::kChunkAlignment), kLeastStripe);
  blocks_ = divide_up(schedule.pass_bytes, stripe);
  const int rank = plan_->problem.rank;
  header_ = {schedule.stride,
             schedule.part_bytes,
             schedule.pass_bytes,
             schedule.lane_bytes * plan_->encoding.stretch,
             stripe,
             static_cast<uint32_t>(schedule.passes),
             static_cast<uint32_t>(schedule.rounds),
             static_cast<uint16_t>(plan_->problem.pipeline.lanes),
             static_cast<uint16_t>(steps_.size()),
             static_cast<uint16_t>(pieces_.size()),
             0,
             0,
             uses_ll_ ? 1U : 0U,
             reinterpret_cast<uint64_t*>((*members_)[rank].signal_pad),
             {}};
  for (int other = 0; other < plan_->problem.ranks; ++other) {
    auto* flags = reinterpret_cast<uint64_t*>((*members_)[other].signal_pad);
    if (other == rank || flags == nullptr) continue;
    header_.peer_set |= 1U << other;
    header_.flags_at[header_.peers++] = flags + size_t{gpu::kMaxBlocks} * rank;
  }
}

void DevicePlanWriter::write_step(const coll::Step& step, bool is_last) {
  const coll::Schedule& schedule = plan_->schedule;
  DevicePlan::Step& written = steps_.emplace_back();
  written.first_piece = pieces_.size();
  written.first_operand = operands_.size();
  written.signal = is_last ? DevicePlan::kWholeRound : step.id + 1;
  written.only_frees_lane = is_last && schedule.only_writes_output(step);
  if (!uses_ll_) {
    // A flag that has come so far in this round is past all earlier ones.
    for (const int rank : view(schedule.sharers, step.sharers))
      written.awaits[rank] = DevicePlan::kWholeRound;
    for (const coll::Wait& wait : view(schedule.waits, step.waits)) {
      uint8_t& signal = written.awaits[wait.rank];
      signal = std::max<uint8_t>(signal % DevicePlan::kWholeRound, wait.step + 1);
    }
  }
  for (const coll::Piece& piece : view(schedule.pieces, step.pieces)) write_piece(piece);
  written.pieces = step.pieces.end - step.pieces.begin;
  written.operands = operands_.size() - written.first_operand;
  if (written.operands > DevicePlan::kMaxOperandsInStep) fail("a step is too large for a kernel");
}

void DevicePlanWriter::write_piece(const coll::Piece& piece) {
  DevicePlan::Piece& written = pieces_.emplace_back();
  written.bytes = piece.bytes;
  written.chunk = piece.chunk;
  written.first = operands_.size() - steps_.back().first_operand;
  written.sources = piece.sources;
  written.destinations = piece.destinations;
  written.kernel =
      plan_->is_plain_copy(piece, task_->kernel) ? gpu::Kernel::copy_u8 : task_->kernel;
  const coll::Operand* operands = plan_->schedule.operands_of(piece).begin();
  for (uint32_t i = 0; i < piece.sources + piece.destinations; ++i) {
    if (uses_ll_ && operands[i].space == coll::Space::scratch) {
      add_inbox(operands[i]);
      written.has_packets = true;
      steps_.back().awaits_packets |= i < piece.sources;
    } else {
      add_operand(operands[i], plan_->format_of(piece, i));
    }
  }
}

void DevicePlanWriter::add_operand(const coll::Operand& operand, gpu::Format format) {
  DevicePlan::Operand& added = operands_.emplace_back();
  added.format = format;
  added.chunk = pieces_.back().chunk;
  if (operand.space == coll::Space::scratch) {
    added.base = DevicePlan::Base::scratch;
    added.offset =
        as_number((*members_)[operand.index].scratch) + operand.offset * plan_->encoding.stretch;
    return;
  }
  const bool is_input = operand.space == coll::Space::input;
  added.base = is_input ? DevicePlan::Base::input : DevicePlan::Base::output;
  added.offset = as_number((is_input ? task_->input : task_->output)[operand.index].address) -
                 as_number(is_input ? parameters_.input : parameters_.output) + operand.offset;
}

void DevicePlanWriter::add_inbox(const coll::Operand& slot) {
  DevicePlan::Operand& added = operands_.emplace_back();
  added.base = DevicePlan::Base::inbox;
  added.format = gpu::Format::packets;
  added.offset =
      as_number((*members_)[slot.index].signal_pad) + gpu::SignalPad::kFlagBytes + 2 * slot.offset;
}

}  // namespace convoy::engine
