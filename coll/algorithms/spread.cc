// spread: P-1 trees of depth two at once, for ranks that are all linked to each other. Every rank
// but the root looks after one part. In a broadcast it gets that part from the root, and the others
// read it there. In a reduction it combines the others' copies, and passes the result to the root.
//
// 2 steps in sequence for a broadcast and 3 for a reduction; S(P-1) bytes in all, and no rank sends
// or receives more than S.
#include "base/numbers.h"
#include "coll/algorithms/algorithms.h"

namespace convoy::coll {
namespace {

struct Keepers {
  explicit Keepers(const Problem& problem)
      : count(problem.ranks - 1),
        root(problem.root),
        own(problem.rank < root ? problem.rank : problem.rank - 1) {}
  int rank_of(int keeper) const { return keeper < root ? keeper : keeper + 1; }

  int count;
  int root;
  int own;  // meaningless on the root
};

void plan_broadcast(const Problem& problem, const Keepers& keepers, Builder& b) {
  b.cut_vector(keepers.count, 1, 2);
  b.step(0);
  const bool is_root = problem.rank == problem.root;
  if (!is_root) b.wait(problem.root, 0);
  for (int turn = 0; turn < keepers.count; ++turn) {
    const int keeper = wrap(keepers.own + turn, keepers.count);
    const Part part = b.segment_parts(keeper);
    const Operand kept = b.slot(keepers.rank_of(keeper), 0);
    if (is_root) {
      b.piece(part).from(b.input(part)).to(kept);
    } else {
      b.piece(part).from(kept).to(b.output(part));
      b.lend(keepers.rank_of(keeper));
    }
  }
}

void plan_reduction(const Problem& problem, const Keepers& keepers, Builder& b) {
  b.cut_vector(keepers.count, keepers.count, 2);
  b.step(0);
  if (problem.rank == problem.root) {
    for (int keeper = 0; keeper < keepers.count; ++keeper) {
      const Part part = b.segment_parts(keeper);
      b.wait(keepers.rank_of(keeper), 1);
      b.piece(part).from(b.input(part)).from(b.own_slot(keeper)).to(b.output(part));
    }
    return;
  }

  for (int turn = 1; turn < keepers.count; ++turn) {
    const int keeper = (keepers.own + turn) % keepers.count;
    const Part part = b.segment_parts(keeper);
    b.piece(part).from(b.input(part)).to(b.slot(keepers.rank_of(keeper), keepers.own));
  }
  b.step(1);
  const Part part = b.segment_parts(keepers.own);
  b.piece(part);
  for (int keeper = 0; keeper < keepers.count; ++keeper) {
    b.wait(keepers.rank_of(keeper), 0);
    b.from(keeper == keepers.own ? b.input(part) : b.own_slot(keeper));
  }
  b.to(b.slot(problem.root, keepers.own));
}

}  // namespace

void plan_spread(const Problem& problem, const Choice& /*choice*/, Builder& b) {
  if (problem.collective == Collective::bcast) {
    plan_broadcast(problem, Keepers(problem), b);
  } else {
    plan_reduction(problem, Keepers(problem), b);
  }
}

}  // namespace convoy::coll
