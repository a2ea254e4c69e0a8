// scan: a pipelined chain. Each rank adds its input to the prefix from the rank before, and passes
// the result on.
//
// 1 step per rank (2 for an exclusive scan) and P in sequence; S bytes per rank but the last.
#include "coll/algorithms/algorithms.h"

namespace convoy::coll {

void plan_scan(const Problem& problem, const Choice& /*choice*/, Builder& b) {
  const bool inclusive = problem.collective == Collective::scan;
  const bool first = problem.rank == 0;
  const bool last = problem.rank == problem.ranks - 1;
  b.cut_blocks(b.slot_factor(), problem.ranks);
  const Part all = b.block(0, problem.largest_block);

  b.step(0);
  const Operand prefix = first ? Operand{} : b.inbox(problem.rank - 1, 0, all, 0);
  if (inclusive || !last) {
    b.piece(all);
    if (!first) b.from(prefix);
    b.from(b.input(all));
    if (inclusive) b.to(b.output(all));
    if (!last) b.to(b.send_slot(problem.rank + 1, all, 0, 1));
  }
  if (inclusive || first) return;
  // A step of its own, because in place it overwrites what the piece above reads.
  b.step(1);
  b.piece(all).from(prefix).to(b.output(all));
}

}  // namespace convoy::coll
