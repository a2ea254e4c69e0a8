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
void plan_tree(const Problem& problem, const Choice& choice, Builder& b);
void plan_spread(const Problem& problem, const Choice& choice, Builder& b);
void plan_pairwise(const Problem& problem, const Choice& choice, Builder& b);
void plan_scan(const Problem& problem, const Choice& choice, Builder& b);
void plan_direct(const Problem& problem, const Choice& choice, Builder& b);
// For two nodes or more. N is their number.
void plan_hierarchical(const Problem& problem, const Choice& choice, Builder& b);
void plan_hierarchical_tree(const Problem& problem, const Choice& choice, Builder& b);

}  // namespace convoy::coll
