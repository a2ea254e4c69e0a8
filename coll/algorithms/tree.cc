// tree(k): a pipelined tree with k children per rank (2 by default; 1 is a chain), numbered as a
// heap from the root's position. In a broadcast, children read one copy that their parent lays out.
// In a reduction, they write their partial results to their parent.
//
// 1 step per rank, at most log_k(P) + 1 in sequence; S(P-1) bytes in all, and up to kS at one rank.
#include "base/numbers.h"
#include "coll/algorithms/algorithms.h"

namespace convoy::coll {

void plan_tree(const Problem& problem, const Choice& choice, Builder& b) {
  const int ranks = problem.ranks;
  const int arity = std::min(choice.number_or(2), ranks - 1);
  const Cluster& cluster = *problem.cluster;
  const int start = cluster.position_of(problem.root);
  const auto rank_at = [&](int64_t place) {
    return cluster.rank_at(static_cast<int>((place + start) % ranks));
  };
  const int place = wrap(cluster.position_of(problem.rank) - start, ranks);
  const int parent = rank_at(std::max(place - 1, 0) / arity);
  const int64_t first_child = int64_t{place} * arity + 1;
  const int children = static_cast<int>(std::clamp<int64_t>(ranks - first_child, 0, arity));
  int levels = 1;
  for (int deepest = ranks - 1; deepest > 0; deepest = (deepest - 1) / arity) ++levels;

  const bool broadcast = problem.collective == Collective::bcast;
  b.cut_blocks(broadcast ? 1 : arity, levels);
  const Part all = b.block(0, problem.largest_block);
  b.step(0);
  b.piece(all);
  if (broadcast) {
    if (place == 0) {
      b.from(b.input(all));
    } else {
      b.wait(parent, 0);
      b.from(b.slot(parent, 0)).to(b.output(all));
    }
    if (children > 0) b.to(b.own_slot(0));
    for (int child = 0; child < children; ++child) b.lend(rank_at(first_child + child));
  } else {
    b.from(b.input(all));
    for (int child = 0; child < children; ++child) {
      b.wait(rank_at(first_child + child), 0);
      b.from(b.own_slot(child));
    }
    b.to(place == 0 ? b.output(all) : b.slot(parent, (place - 1) % arity));
  }
}

}  // namespace convoy::coll
