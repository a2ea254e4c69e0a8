// The planners, for two ranks or more. In their files, P is the number of ranks, and S the bytes of
// the whole vector. Bytes are those that cross from one rank to another.
#pragma once

#include "coll/algorithm.h"
#include "coll/builder.h"

namespace convoy::coll {

void plan_bcube(const Problem& problem, const Choice& choice, Builder& b);
void plan_ring(const Problem& problem, const Choice& choice, Builder& b);
void plan_onestep(const Problem& problem, const Choice& choice, Builder& b);
void plan_push(const Problem& problem, const Choice& choice, Builder& b);
void plan_twoshot(const Problem& problem, const Choice& choice, Builder& b);
void plan_tree(const Problem& problem, const Choice& choice, Builder& b);
void plan_spread(const Problem& problem, const Choice& choice, Builder& b);
void plan_pairwise(const Problem& problem, const Choice& choice, Builder& b);
void plan_scan(const Problem& problem, const Choice& choice, Builder& b);
void plan_direct(const Problem& problem, const Choice& choice, Builder& b);
// For two nodes or more. N is their number.
void plan_hierarchical(const Problem& problem, const Choice& choice, Builder& b);
void plan_hierarchical_tree(const Problem& problem, const Choice& choice, Builder& b);
void plan_hierarchical_gather(const Problem& problem, const Choice& choice, Builder& b);
void plan_hierarchical_alltoall(const Problem& problem, const Choice& choice, Builder& b);
void plan_hierarchical_scan(const Problem& problem, Builder& b);
void plan_butterfly(const Problem& problem, const Choice& choice, Builder& b);

// What follows is for the cost model too.

inline int network_radix(const Choice& choice, int fallback = 8) {
  return std::max(choice.number_or(fallback), 2);
}
// That `ring` takes at once.
int rings_for(Collective collective, const Cluster& cluster);
// 2 where a pair of GPUs shares one, and else 1.
int ranks_per_part(Collective collective, const Cluster& cluster);
// The slots that a rank needs for a hierarchical all-to-all.
uint64_t slots_for_bundles(const Choice& choice, const Cluster& cluster);
// Whether a hierarchical scan treats a node as one, rather than each rank by itself.
bool scans_by_node(const Cluster& cluster);

}  // namespace convoy::coll
