#include "engine/agree/ballot.h"

namespace convoy::engine {
namespace {

uint64_t message_print(int from, int to, uint64_t bytes) {
  return bytes == 0 ? 0 : mix(mix(from, to), bytes);
}

// For calls in which only the two ends know a block's size.
uint64_t balance_of(const coll::Problem& problem) {
  const int me = problem.rank;
  const auto peer = [&](const std::vector<uint64_t>& blocks, size_t i) {
    return blocks.size() == 1 ? problem.root : static_cast<int>(i);
  };
  uint64_t balance = 0;
  for (size_t i = 0; i < problem.input.size(); ++i) {
    const int to = peer(problem.input, i);
    if (to != me || !problem.in_place) balance += message_print(me, to, problem.input[i]);
  }
  for (size_t i = 0; i < problem.output.size(); ++i) {
    const int from = peer(problem.output, i);
    if (from != me || !problem.in_place) balance -= message_print(from, me, problem.output[i]);
  }
  return balance;
}

}  // namespace

Tally ballot_for(const Task& task) {
  const coll::Problem& problem = task.problem;
  Tally ballot;
  ballot.bytes = task.bytes;
  ballot.largest_block = largest_block_of(problem);
  ballot.argument_hash = mix(mix(static_cast<uint64_t>(problem.collective), problem.root),
                             static_cast<uint64_t>(task.kernel) * 2 + (task.strided ? 1 : 0));
  ballot.ccl_obstacle = task.ccl_obstacle;
  switch (family(problem.collective)) {
    case coll::Collective::gather:
    case coll::Collective::scatter:
    case coll::Collective::alltoall:
      ballot.balance = balance_of(problem);
      break;
    case coll::Collective::allgather:
      for (const uint64_t bytes : problem.output)
        ballot.argument_hash = mix(ballot.argument_hash, bytes);
      ballot.balance = problem.input[0] == problem.output[problem.rank] ? 0 : 1;
      break;
    case coll::Collective::reduce_scatter:
      for (const uint64_t bytes : problem.input)
        ballot.argument_hash = mix(ballot.argument_hash, bytes);
      break;
    default:
      ballot.argument_hash = mix(ballot.argument_hash, ballot.largest_block);
  }
  return ballot;
}

void Tally::sign(Processor processor, int rank, int member) {
  any_idle = processor == Processor::idle;
  any_host = processor == Processor::host;
  any_device = processor > Processor::host;
  if (any_idle) {
    bytes = largest_block = 0;
    device_scratch = UINT32_MAX;
    trouble = Reason::none;
  }
  members = any_idle ? 0 : 1U << member % 32U;
  if (trouble != Reason::none) troubled_rank = rank;
}

Tally Tally::of_trouble(Reason trouble, int rank) {
  Tally tally;
  tally.trouble = trouble;
  if (trouble != Reason::none) tally.troubled_rank = rank;
  return tally;
}

void Tally::include(const Tally& other) {
  bytes = std::max(bytes, other.bytes);
  largest_block = std::max(largest_block, other.largest_block);
  device_scratch = std::min(device_scratch, other.device_scratch);
  shared_scratch = std::min(shared_scratch, other.shared_scratch);
  needs_connecting |= other.needs_connecting;
  pad_needs_connecting |= other.pad_needs_connecting;
  epoch = std::max(epoch, other.epoch);
  last_time = std::max(last_time, other.last_time);
  members |= other.members;
  flags_obstacle = std::max(flags_obstacle, other.flags_obstacle);
  arguments_differ |= other.arguments_differ || argument_hash != other.argument_hash;
  balance += other.balance;
  generation += other.generation;
  const auto precedence = [](const Tally& tally) {
    return std::tuple(tally.trouble == Reason::none, is_shortage(tally.trouble),
                      int{tally.troubled_rank});
  };
  if (precedence(other) < precedence(*this)) {
    troubled_rank = other.troubled_rank;
    trouble = other.trouble;
  }
  ccl_obstacle = std::max(ccl_obstacle, other.ccl_obstacle);
  all_exposed &= other.all_exposed;
  has_small_inbox |= other.has_small_inbox;
  may_keep &= other.may_keep;
  any_idle |= other.any_idle;
  any_host |= other.any_host;
  any_device |= other.any_device;
}

bool Tally::is_plain() const {
  return any_device && !any_host && !any_idle && !arguments_differ && !needs_connecting &&
         !pad_needs_connecting && trouble == Reason::none && flags_obstacle == Reason::none;
}

Decision decide(const Tally& all, const Policy& policy) {
  const auto decline = [](Reason reason) { return Decision{false, coll::Link::host, reason}; };
  // MPI can make of a faulty call whatever it would have made without Convoy.
  if (all.arguments_differ || all.balance != 0) return decline(Reason::ranks_disagree);
  if (!policy.obligatory) {
    if (all.bytes == 0 || all.bytes < policy.threshold) return decline(Reason::small);
    if (!all.any_device && !policy.host) return decline(Reason::host_memory);
  }
  if (!all.any_device) return {true, coll::Link::host};
  const bool lasts = all.trouble != Reason::none && !is_shortage(all.trouble);
  const Reason reason = all.any_host && !lasts ? Reason::mixed_memory : all.trouble;
  return {true, reason == Reason::none ? coll::Link::gpu : coll::Link::pinned, reason};
}

}  // namespace convoy::engine
