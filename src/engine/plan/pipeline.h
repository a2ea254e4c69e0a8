// How much scratch an engine takes, and how it cuts messages up to fit.
#pragma once

#include "base/numbers.h"
#include "coll/selection.h"

namespace convoy::engine {

// On one node, since one kernel combines a copy from each.
constexpr int kMaxRanks = 256;

// The least that gives each slot of the largest ring within a node a window.
constexpr uint64_t kMinScratch = 256 * kKiB;
// Two lanes of 16 MiB: a host round trip is then a small share of a round.
constexpr uint64_t kMaxScratch = 32 * kMiB;

// In shared memory. Between nodes, the GPUs' data for the network may have to pass through it.
inline uint64_t most_shared_scratch(const coll::Cluster& cluster) {
  return cluster.ranks() == 1 ? 0 : cluster.nodes() > 1 ? kMaxScratch : 8 * kMiB;
}

// What a schedule is planned for, unless scratch is short. A rank on its own uses none.
inline uint64_t full_scratch_for(coll::Link link, const coll::Cluster& cluster) {
  if (cluster.ranks() == 1) return link == coll::Link::gpu ? 4 * kGiB : 8 * kMiB;
  return link == coll::Link::gpu ? kMaxScratch : most_shared_scratch(cluster);
}

// A host call of this size leaves little of its output in the caches, whatever is done.
constexpr uint64_t kBeyondTheCaches = 4 * kMiB;

// GPUs want few large rounds, as each step costs a round trip to the host. CPUs want windows that
// stay in their caches. A network wants some rounds on the wire while others are being combined.
// The executor needs the lanes to be a power of two.
inline coll::Pipeline pipeline_for(coll::Link link, uint64_t scratch,
                                   const coll::Cluster& cluster) {
  if (link == coll::Link::host) return {4, scratch / 4, 64 * kKiB, 16 * kKiB};
  if (cluster.nodes() > 1) return {4, scratch / 4, scratch / 4, 512 * kKiB};
  return {2, scratch / 2, scratch / 2, link == coll::Link::gpu ? 4 * kMiB : 512 * kKiB};
}

// The least with which every algorithm can run, on halves too.
inline uint64_t least_scratch_for(const coll::Cluster& cluster) {
  if (cluster.ranks() == 1) return 0;
  return power_of_two_from(std::max(kMinScratch, 8 * coll::least_lane_bytes(cluster)));
}

}  // namespace convoy::engine
