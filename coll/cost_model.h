// Predicts the time of a warm blocking call from what it counts, and from the constants of costs.h.
// It counts in integers, so that every rank of every run comes to the same choice.
#pragma once

#include "base/function_ref.h"
#include "coll/pipeline.h"

namespace convoy::coll {

// The room for packets on each GPU, in a call that is voted on.
constexpr uint64_t kInboxBytes = 4 * kMiB;

// What all ranks know of a call.
struct Facts {
  Collective collective;
  uint64_t bytes;  // of the larger side, on the rank that has most
  const Cluster* cluster;
  Link link;
  uint64_t largest_block = 0;          // if blocks differ in size
  bool may_decline = false;            // MPI could still have the call
  bool exposed = false;                // the ranks can reach each other's own buffers
  bool may_hand_over = false;          // to the selection's library
  uint64_t inbox_bytes = kInboxBytes;  // 0 if the hosts drive

  auto tie() const {
    return std::tie(collective, bytes, cluster, link, largest_block, may_decline, exposed,
                    may_hand_over, inbox_bytes);
  }
};

// Of what happens in sequence, on the busiest rank.
struct Term {
  uint64_t count = 0;
  uint64_t nanoseconds = 0;
};

struct Prediction {
  uint64_t nanoseconds() const {
    uint64_t all = 0;
    for (const Term& term : {votes, launches, instructions, fences, signals, hops, bytes})
      all += term.nanoseconds;
    return all;
  }

  Term votes;  // as far as no other work hides them
  Term launches;
  Term instructions;
  Term fences;
  Term signals;  // from one rank of a node to another
  Term hops;     // messages between nodes
  Term bytes;    // on the busiest link
};

bool can_run(const Facts& facts, const Choice& choice);

// For a choice that has a schedule, and can run.
Prediction predict(const Facts& facts, const Choice& choice);

// Of those that tie, the first is preferred.
void each_candidate(const Facts& facts, FunctionRef<void(const Choice&)> visit);
Choice fastest_candidate(const Facts& facts);

}  // namespace convoy::coll
