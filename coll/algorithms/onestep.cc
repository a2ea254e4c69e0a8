// onestep: every rank lays its whole input out, and each rank that needs a result combines the
// copies itself, in rank order. One exchange instead of two suits medium sizes.
//
// 2 steps; a rank reads up to S(P-1) bytes.
#include "coll/algorithms/algorithms.h"

namespace convoy::coll {

void plan_onestep(const Problem& problem, const Choice& /*choice*/, Builder& b) {
  b.cut_blocks(1);
  const Part all = b.block(0, problem.largest_block);

  b.step(0);
  bool wanted = false;
  for (int reader = 0; reader < problem.ranks; ++reader) {
    if (reader == problem.rank || !problem.contributes(problem.rank, reader)) continue;
    b.lend(reader);
    wanted = true;
  }
  if (wanted) b.piece(all).from(b.input(all)).to(b.own_slot(0));

  if (!problem.contributes(0, problem.rank)) return;
  b.step(1);
  b.piece(all);
  for (int rank = 0; rank < problem.ranks && problem.contributes(rank, problem.rank); ++rank) {
    b.wait(rank, 0);
    b.from(rank == problem.rank ? b.input(all) : b.slot(rank, 0));
  }
  b.to(b.output(all));
}

}  // namespace convoy::coll
