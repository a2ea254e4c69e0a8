#include "engine/ballot.h"

#include <limits>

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

Ballot ballot_for(const Task& task) {
  const coll::Problem& problem = task.problem;
  Ballot ballot;
  ballot.bytes = task.bytes;
  for (const auto* blocks : {&problem.input, &problem.output}) {
    for (const uint64_t bytes : *blocks)
      ballot.largest_block = std::max(ballot.largest_block, bytes);
  }
  ballot.signature = mix(mix(static_cast<uint64_t>(problem.collective), problem.root),
                         static_cast<uint64_t>(task.kernel));
  switch (family(problem.collective)) {
    case coll::Collective::gather:
    case coll::Collective::scatter:
    case coll::Collective::alltoall:
      ballot.balance = balance_of(problem);
      break;
    case coll::Collective::allgather:
      for (const uint64_t bytes : problem.output) ballot.signature = mix(ballot.signature, bytes);
      ballot.balance = problem.input[0] ^ problem.output[problem.rank];
      break;
    case coll::Collective::reduce_scatter:
      for (const uint64_t bytes : problem.input) ballot.signature = mix(ballot.signature, bytes);
      break;
    default:
      ballot.signature = mix(ballot.signature, ballot.largest_block);
  }
  return ballot;
}

Decision count_ballots(const std::vector<Ballot>& ballots, const Policy& policy) {
  Decision decision;
  decision.device_scratch = std::numeric_limits<uint64_t>::max();
  uint64_t balance = 0;
  bool agree = true;
  bool any_host = false;
  bool any_device = false;
  for (size_t rank = 0; rank < ballots.size(); ++rank) {
    const Ballot& ballot = ballots[rank];
    agree &= ballot.signature == ballots[0].signature;
    balance += ballot.balance;
    decision.generation += ballot.generation;
    if (ballot.stance == Stance::idle) continue;
    (ballot.stance == Stance::host ? any_host : any_device) = true;
    decision.bytes = std::max(decision.bytes, ballot.bytes);
    decision.largest_block = std::max(decision.largest_block, ballot.largest_block);
    decision.device_scratch = std::min(decision.device_scratch, ballot.device_scratch);
    if (ballot.trouble != Reason::none && decision.troubled_rank < 0) {
      decision.reason = ballot.trouble;
      decision.troubled_rank = static_cast<int>(rank);
    }
  }

  const auto decline = [](Reason reason) { return Decision{false, coll::Link::host, reason}; };
  // MPI can make of a faulty call whatever it would have made without Convoy.
  if (!agree || balance != 0) return decline(Reason::ranks_disagree);
  if (!policy.obligatory) {
    if (decision.bytes == 0 || decision.bytes < policy.threshold) return decline(Reason::small);
    if (!any_device && !policy.host) return decline(Reason::host_memory);
  }

  decision.engine = true;
  if (!any_device) return decision;
  if (any_host && decision.reason == Reason::none) decision.reason = Reason::mixed_memory;
  decision.link = decision.reason == Reason::none ? coll::Link::gpu : coll::Link::pinned;
  return decision;
}

}  // namespace convoy::engine
