#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <tuple>
#include <vector>

#include "coll/cluster.h"
#include "coll/collective.h"

namespace convoy::coll {

// How a message is cut up. It is moved in rounds, each of which handles one chunk of every block
// and uses one lane of the scratch. All ranks use the same values.
struct Pipeline {
  int lanes = 1;                // rounds in flight
  uint64_t lane_bytes = 0;      // scratch per rank and lane
  uint64_t largest_chunk = 0;   // beyond this, caches or overlap suffer
  uint64_t smallest_chunk = 0;  // below this, a round's fixed cost outweighs pipelining
  // What a lane would have if scratch were not short; 0 if that is as above. Only this may decide
  // the order of a sum.
  uint64_t full_lane_bytes = 0;

  auto tie() const {
    return std::tie(lanes, lane_bytes, largest_chunk, smallest_chunk, full_lane_bytes);
  }
};

// One rank's view of a collective call.
struct Problem {
  Collective collective = Collective::allreduce;
  int ranks = 1;
  int rank = 0;
  int root = 0;
  // The input lies in the output buffer, where MPI_IN_PLACE puts it. Ranks may differ in this.
  bool in_place = false;
  // The bytes of this rank's blocks: one block, one for each rank, or none.
  std::vector<uint64_t> input;
  std::vector<uint64_t> output;
  uint64_t largest_block = 0;  // of any rank
  // These two only where no rank knows all sizes: the most that any has on one side, and for each
  // member of its node, this rank's entry in what find_inboxes() gives there.
  uint64_t largest_total = 0;
  std::vector<uint64_t> inboxes;
  Pipeline pipeline;
  std::shared_ptr<const Cluster> cluster;

  // Whether the output of rank `to` depends on the input of rank `from`.
  bool contributes(int from, int to) const {
    switch (family(collective)) {
      case Collective::bcast:
      case Collective::scatter:
        return from == root;
      case Collective::reduce:
      case Collective::gather:
        return to == root;
      case Collective::scan:
        return from <= to;
      case Collective::exscan:
        return from < to;
      default:
        return true;
    }
  }

  bool operator==(const Problem& other) const {
    const auto fields = [](const Problem& p) {
      return std::tie(p.collective, p.ranks, p.rank, p.root, p.in_place, p.input, p.output,
                      p.largest_block, p.largest_total, p.inboxes, p.cluster);
    };
    return fields(*this) == fields(other) && pipeline.tie() == other.pipeline.tie();
  }
};

// Of this rank's.
inline uint64_t largest_block_of(const Problem& problem) {
  uint64_t largest = 0;
  for (const auto* blocks : {&problem.input, &problem.output}) {
    for (const uint64_t bytes : *blocks) largest = std::max(largest, bytes);
  }
  return largest;
}

inline bool has_inboxes(Collective collective) {
  return family(collective) == Collective::alltoall && !traits(collective).shared_size;
}

// For an all-to-all whose blocks differ. Those from the other members of the node lie one after
// another, from the next member's on. This gives the bytes before each, by member, and their total.
inline uint64_t find_inboxes(const Problem& problem, uint64_t* bytes_before) {
  const Cluster& cluster = *problem.cluster;
  const int node = cluster.node_of(problem.rank);
  uint64_t total = 0;
  for (int turn = 1; turn < cluster.size_of(node); ++turn) {
    const int member = (cluster.index_of(problem.rank) + turn) % cluster.size_of(node);
    bytes_before[member] = total;
    total += problem.output[cluster.member(node, member)];
  }
  return total;
}

}  // namespace convoy::coll
