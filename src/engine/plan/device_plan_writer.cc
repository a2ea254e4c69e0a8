#include "engine/plan/device_plan_writer.h"

#include "base/bytes.h"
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

}  // namespace

Reason obstacle_to_stripes(const Task& task) {
  if (task.strided) return Reason::flags_gaps;
  const coll::Problem& problem = task.problem;
  if (!problem.in_place || family(problem.collective) != coll::Collective::reduce_scatter)
    return Reason::none;
  // The result would then lie across a later block of the input, at another offset.
  const bool overlaps =
      problem.output[0] > 0 && problem.output[0] > problem.input[first_with_data(problem.input)];
  return overlaps ? Reason::flags_overlap : Reason::none;
}

bool fits_a_kernel(const Plan& plan, uint64_t bytes) {
  const coll::Schedule& schedule = plan.schedule;
  const coll::Cluster& cluster = *plan.problem.cluster;
  if (schedule.rounds >= DevicePlan::kMaxRounds) return false;
  if (cluster.nodes() == 1) return true;
  // Only a rule can ask for more steps or a greater radix, and then every rank has as many.
  const uint64_t radix = std::max(plan.choice.number_or(0), 8);
  if (schedule.steps.back().id >= DevicePlan::kMaxSteps / 2 || radix > 64) return false;
  const bool has_part_per_rank = !has_one_vector(plan.problem.collective) || schedule.passes > 1 ||
                                 plan.choice.algorithm == coll::Algorithm::ring;
  const uint64_t parts = uint64_t{1} * cluster.widest() * (has_part_per_rank ? cluster.nodes() : 1);
  const uint64_t rails = divide_up(cluster.widest(), cluster.narrowest());
  return rails * (768 * parts + kKiB * radix) <= bytes;
}

void DevicePlanWriter::write(const Plan& plan, const Task& task, const KernelMemory& memory,
                             EndOf end_of) {
  plan_ = &plan;
  task_ = &task;
  memory_ = &memory;
  end_of_ = &end_of;
  const coll::Schedule& schedule = plan.schedule;
  // Packets would read the padding of the last element, which may lie beyond the allocation.
  const bool fits_packets =
      traits(task.kernel).size <= gpu::kPayloadBytes && !traits(task.kernel).padded;
  uses_ll_ = only_pushes(plan.choice.algorithm) && schedule.rounds == 1 &&
             2 * schedule.lane_bytes <= memory.inbox_bytes && fits_packets;
  write_header();
  parameters_ = {};
  // A peer may well be a round behind, and a slow link carries 32 bytes in a nanosecond.
  parameters_.parking.patience = gpu::kPatience + schedule.lane_bytes / 32;
  parameters_.end_turn = header_.rounds + header_.lag_of(DevicePlan::kWholeRound);
  parameters_.input = start_of(task.input, task.problem.input);
  parameters_.output = start_of(task.output, task.problem.output);
  parameters_.scaling = task.scaling;
  parameters_.messages.first_block = header_.blocks;

  steps_.clear();
  pieces_.clear();
  operands_.clear();
  gaps_.clear();
  for (const coll::Step& step : schedule.steps) write_step(step);
  // The next call may write to the net slots at once.
  if (is_queued_ && plan.problem.cluster->nodes() > 1)
    begin_step(0).awaits_proxy = DevicePlan::ProxyWait::always;
  join_parts();
}

void DevicePlanWriter::write_header() {
  // What a warp moves with all its loads in flight.
  constexpr uint64_t kLeastStripe = 2 * kKiB;
  const coll::Schedule& schedule = plan_->schedule;
  header_ = {};
  header_.stride = schedule.stride;
  header_.part_bytes = schedule.part_bytes;
  header_.pass_bytes = schedule.pass_bytes;
  header_.lane_bytes = schedule.lane_bytes * plan_->encoding.stretch;
  header_.stripe_bytes = std::max(
      round_up(divide_up(schedule.pass_bytes, most_blocks_), coll::kChunkAlignment), kLeastStripe);
  header_.blocks = divide_up(schedule.pass_bytes, header_.stripe_bytes);
  header_.passes = schedule.passes;
  header_.rounds = schedule.rounds;
  header_.lanes = plan_->problem.pipeline.lanes;
  // A lane must be free again before its next round begins.
  const bool lags = !is_queued_ && schedule.rounds > 1 && header_.lanes > schedule.lag_from.size();
  for (size_t i = 0; i < schedule.lag_from.size(); ++i)
    header_.lag_from[i] = lags ? schedule.lag_from[i] : coll::Schedule::kNoLag;

  const size_t own = plan_->problem.cluster->index_of(plan_->problem.rank);
  for (size_t member = 0; member < memory_->members.size(); ++member) {
    auto* flags = reinterpret_cast<uint64_t*>(memory_->members[member].signal_pad);
    if (member == own) header_.flags = flags;
    if (member == own || flags == nullptr) continue;
    header_.peer_set |= 1U << member;
    header_.flags_at[header_.peers++] = flags + gpu::kMaxBlocks * own;
  }
}

// Until the parts are joined, a step says where its own begin by their numbers.
DevicePlan::Step& DevicePlanWriter::begin_step(uint8_t lag) {
  DevicePlan::Step& step = steps_.emplace_back();
  step.pieces_at = pieces_.size();
  step.operands_at = operands_.size();
  step.lag = lag;
  return step;
}

// A large step becomes several, of which the first waits and the last signals.
void DevicePlanWriter::write_step(const coll::Step& step) {
  const coll::Schedule& schedule = plan_->schedule;
  const bool is_last = &step == &schedule.steps.back();
  const uint8_t signal = is_last ? DevicePlan::kWholeRound : step.id + 1;
  write_waits(step, begin_step(header_.lag_of(signal)));
  for (const coll::Piece& piece : view(schedule.pieces, step.pieces)) {
    if (steps_.back().operands + piece.sources + piece.destinations >
        DevicePlan::kMaxOperandsInStep)
      begin_step(header_.lag_of(signal));
    write_piece(piece);
  }
  DevicePlan::Step& written = steps_.back();
  written.signal = uses_ll_ ? 0 : signal;
  written.only_frees_lane = is_last && schedule.only_writes_output(step);
  written.tells_proxy =
      plan_->problem.cluster->nodes() > 1 && (is_last || step.sends.end > step.sends.begin);
}

void DevicePlanWriter::write_waits(const coll::Step& step, DevicePlan::Step& written) const {
  if (uses_ll_) return;
  const coll::Schedule& schedule = plan_->schedule;
  const coll::Cluster& cluster = *plan_->problem.cluster;
  // A flag that has come so far in this round is past all earlier ones.
  for (const int rank : view(schedule.sharers, step.sharers))
    written.awaits[cluster.index_of(rank)] = DevicePlan::kWholeRound;
  for (const coll::Wait& wait : view(schedule.waits, step.waits)) {
    uint8_t& signal = written.awaits[cluster.index_of(wait.rank)];
    signal = std::max<uint8_t>(signal % DevicePlan::kWholeRound, wait.step + 1);
  }
  if (cluster.nodes() == 1) return;
  // The kernel may start before the other nodes have voted, and the input must outlast that.
  bool spoils_input = false;
  for (const coll::Piece& piece : view(schedule.pieces, step.pieces)) {
    for (const coll::Operand& operand : schedule.operands_of(piece))
      spoils_input |=
          operand.space == coll::Space::output && plan_->problem.in_place && !is_queued_;
  }
  if (spoils_input || step.receives.end > step.receives.begin) {
    written.awaits_proxy = DevicePlan::ProxyWait::always;
  } else if (&step == schedule.steps.data()) {
    written.awaits_proxy = DevicePlan::ProxyWait::for_lane;
  }
}

void DevicePlanWriter::write_piece(const coll::Piece& piece) {
  DevicePlan::Step& step = steps_.back();
  DevicePlan::Piece& written = pieces_.emplace_back();
  written.bytes = piece.bytes;
  written.chunk = piece.chunk;
  written.first = step.operands;
  written.sources = piece.sources;
  written.destinations = piece.destinations;
  written.kernel =
      plan_->is_plain_copy(piece, task_->kernel) ? gpu::Kernel::copy_u8 : task_->kernel;
  ++step.pieces;
  step.operands += piece.sources + piece.destinations;

  const size_t gaps_before = gaps_.size();
  uint64_t low_bits = piece.bytes | gpu::kPayloadBytes;
  const coll::Operand* operands = plan_->schedule.operands_of(piece).begin();
  for (uint32_t i = 0; i < piece.sources + piece.destinations; ++i) {
    DevicePlan::Operand& added = operands_.emplace_back();
    added.format = plan_->format_of(piece, i);
    added.chunk = piece.chunk;
    if (operands[i].space <= coll::Space::output) {
      low_bits |= add_block(operands[i], added);
    } else {
      add_scratch(operands[i], added);
    }
    if (added.format != gpu::Format::packets) continue;
    written.way = DevicePlan::Way::packets;
    step.awaits_packets |= i < piece.sources;
  }
  if (gaps_.size() == gaps_before) return;
  written.way = DevicePlan::Way::gaps;
  written.grain = low_bits & -low_bits;
}

void DevicePlanWriter::add_scratch(const coll::Operand& slot, DevicePlan::Operand& added) {
  const MemberMemory& owner = memory_->members[plan_->problem.cluster->index_of(slot.index)];
  if (uses_ll_) {
    added.base = DevicePlan::Base::inbox;
    added.format = gpu::Format::packets;
    added.offset = as_number(owner.signal_pad) + DevicePlan::kFlagBytes + 2 * slot.offset;
    return;
  }
  const bool is_net = slot.space == coll::Space::net;
  added.base = is_net ? DevicePlan::Base::net : DevicePlan::Base::scratch;
  added.offset =
      as_number(is_net ? memory_->net : owner.scratch) + slot.offset * plan_->encoding.stretch;
}

uint64_t DevicePlanWriter::add_block(const coll::Operand& operand, DevicePlan::Operand& added) {
  const bool is_input = operand.space == coll::Space::input;
  const gpu::Operand data =
      (is_input ? task_->input : task_->output)[operand.index].after(operand.offset);
  added.base = is_input ? DevicePlan::Base::input : DevicePlan::Base::output;
  added.offset =
      as_number(data.address) - as_number(is_input ? parameters_.input : parameters_.output);
  if (data.layout != nullptr) {
    const gpu::MoveEnd end = (*end_of_)(data);
    gaps_.push_back({end.table, end.lists, end.packed});
    added.gaps = gaps_.size();
  }
  return data.low_bits();
}

void DevicePlanWriter::join_parts() {
  const size_t pieces_at = sizeof header_ + steps_.size() * sizeof(DevicePlan::Step);
  const size_t operands_at = pieces_at + pieces_.size() * sizeof(DevicePlan::Piece);
  for (DevicePlan::Step& step : steps_) {
    step.pieces_at = pieces_at + step.pieces_at * sizeof(DevicePlan::Piece);
    step.operands_at = operands_at + step.operands_at * sizeof(DevicePlan::Operand);
  }
  header_.steps = steps_.size();
  header_.gaps_at = operands_at + operands_.size() * sizeof(DevicePlan::Operand);
  header_.bytes =
      round_up(header_.gaps_at + gaps_.size() * sizeof(DevicePlan::Gaps), gpu::kWidestAccess);
  if (steps_.size() > DevicePlan::kMaxSteps) fail("a schedule has too many steps for a kernel");
  parameters_.plan_bytes = header_.bytes;
  device_plan_.clear();
  append(device_plan_, &header_, 1);
  append(device_plan_, steps_.data(), steps_.size());
  append(device_plan_, pieces_.data(), pieces_.size());
  append(device_plan_, operands_.data(), operands_.size());
  append(device_plan_, gaps_.data(), gaps_.size());
  device_plan_.resize(header_.bytes);
}

}  // namespace convoy::engine
