// How much scratch a rank takes, and how messages are cut up to fit.
#pragma once

#include "base/numbers.h"
#include "coll/algorithm.h"

namespace convoy::coll {

// What carries the data between the ranks of a node.
enum class Link : uint8_t {
  gpu,     // each other's device memory
  pinned,  // shared host memory, which at least one rank reaches from a GPU
  host,    // shared host memory, between CPUs
};
inline constexpr std::array kLinkNames = {"gpu", "pinned", "host"};
constexpr const char* name(Link link) { return kLinkNames[static_cast<size_t>(link)]; }

// On one node, since one kernel combines a copy from each.
constexpr int kMaxRanks = 256;

// The least that gives each slot of the largest ring within a node a chunk.
constexpr uint64_t kMinScratch = 256 * kKiB;
// Two lanes of 16 MiB: a host round trip is then a small share of a round.
constexpr uint64_t kAmpleScratch = 32 * kMiB;

// With this much, any call can run: in four lanes, and on halves that are kept as floats. An armed
// communicator reserves it, and a call touches only what its own schedule needs.
inline uint64_t least_scratch_for(const Cluster& cluster) {
  if (cluster.ranks() == 1) return 0;
  return power_of_two_from(std::max(kMinScratch, 8 * least_lane_bytes(cluster)));
}

// Between nodes, the GPUs' data for the network may have to pass through shared memory.
inline uint64_t most_shared_scratch(const Cluster& cluster) {
  if (cluster.nodes() == 1) return cluster.ranks() == 1 ? 0 : 8 * kMiB;
  return std::max(kAmpleScratch, 2 * least_scratch_for(cluster));
}

// What a schedule is planned for, unless scratch is short. A rank on its own uses none.
inline uint64_t full_scratch_for(Link link, const Cluster& cluster) {
  if (cluster.ranks() == 1) return link == Link::gpu ? 4 * kGiB : 8 * kMiB;
  return link == Link::gpu && cluster.nodes() == 1 ? kAmpleScratch : most_shared_scratch(cluster);
}

// A host call of this size leaves little of its output in the caches, whatever is done.
constexpr uint64_t kBeyondTheCaches = 4 * kMiB;

// GPUs on fast links want few large rounds. CPUs want chunks that stay in their caches. A network
// wants some rounds on the wire while others are being combined, and so does a chain of slow links.
// The executor needs the lanes to be a power of two.
inline Pipeline pipeline_for(Link link, uint64_t scratch, const Cluster& cluster) {
  if (link == Link::host) return {4, scratch / 4, 64 * kKiB, 16 * kKiB};
  if (cluster.nodes() > 1) return {4, scratch / 4, scratch / 4, 512 * kKiB};
  if (link == Link::pinned) return {2, scratch / 2, scratch / 2, 512 * kKiB};
  return {2, scratch / 2, scratch / 2, cluster.shape() == Shape::mesh ? 4 * kMiB : 256 * kKiB};
}

inline Pipeline full_pipeline_for(Link link, const Cluster& cluster) {
  return pipeline_for(link, full_scratch_for(link, cluster), cluster);
}

}  // namespace convoy::coll
