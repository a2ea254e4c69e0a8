#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace convoy::coll {

enum class Collective : uint8_t {
  bcast,
  reduce,
  allreduce,
  reduce_scatter,
  reduce_scatter_block,
  scan,
  exscan,
  gather,
  gatherv,
  scatter,
  scatterv,
  allgather,
  allgatherv,
  alltoall,
  alltoallv,
  alltoallw,
};

struct CollectiveTraits {
  const char* name;
  Collective family;  // the collective that moves data in the same pattern
  bool reduces;
  bool rooted;
  bool shared_size;  // every rank knows the size of every block
};

constexpr std::array<CollectiveTraits, 16> kCollectives = {{
    {"bcast", Collective::bcast, false, true, true},
    {"reduce", Collective::reduce, true, true, true},
    {"allreduce", Collective::allreduce, true, false, true},
    {"reduce_scatter", Collective::reduce_scatter, true, false, true},
    {"reduce_scatter_block", Collective::reduce_scatter, true, false, true},
    {"scan", Collective::scan, true, false, true},
    {"exscan", Collective::exscan, true, false, true},
    {"gather", Collective::gather, false, true, true},
    {"gatherv", Collective::gather, false, true, false},
    {"scatter", Collective::scatter, false, true, true},
    {"scatterv", Collective::scatter, false, true, false},
    {"allgather", Collective::allgather, false, false, true},
    {"allgatherv", Collective::allgather, false, false, true},
    {"alltoall", Collective::alltoall, false, false, true},
    {"alltoallv", Collective::alltoall, false, false, false},
    {"alltoallw", Collective::alltoall, false, false, false},
}};

constexpr const CollectiveTraits& traits(Collective collective) {
  return kCollectives[static_cast<size_t>(collective)];
}

constexpr Collective family(Collective collective) { return traits(collective).family; }

// Rather than a block for each rank.
constexpr bool has_one_vector(Collective collective) {
  return collective <= Collective::allreduce || collective == Collective::scan ||
         collective == Collective::exscan;
}

}  // namespace convoy::coll
