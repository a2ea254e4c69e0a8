// ring: each rank writes only to the next. A part starts at the rank after its owner, and collects
// one contribution per hop until it is home; for an allgather it then goes round once more.
//
// Reduce-scatter and allgather take P steps and S(P-1)/P bytes per rank; allreduce takes 2P-1 steps
// and twice the bytes.
#include "base/numbers.h"
#include "coll/algorithms/algorithms.h"

namespace convoy::coll {

void plan_ring(const Problem& problem, const Choice& /*choice*/, Builder& b) {
  const int ranks = problem.ranks;
  const int next = wrap(problem.rank + 1, ranks);
  const int previous = wrap(problem.rank - 1, ranks);
  const Collective kind = family(problem.collective);
  // The step in which this rank handles its own part, and the last one. Step s fills slot s.
  const int turn = kind == Collective::allgather ? 0 : ranks - 1;
  const int last = kind == Collective::reduce_scatter ? turn : turn + ranks - 1;
  if (kind == Collective::allreduce) {
    b.cut_vector(ranks, last);
  } else {
    b.cut_blocks(last + 1);
  }

  Operand own_input{};
  for (int s = 0; s <= last; ++s) {
    b.step(s);
    if (s == 0) own_input = b.save_own_part(b.part_of(problem.rank), last);
    const Part part = b.part_of(wrap(problem.rank + turn - s, ranks));
    b.piece(part);
    if (s > 0) {
      b.wait(previous, s - 1);
      b.from(b.own_slot(s - 1));
    }
    if (s <= turn) b.from(s == turn ? own_input : b.input(part));
    const bool there_already = kind == Collective::allgather && problem.in_place && s == 0;
    if (s >= turn && !there_already) b.to(b.output(part));
    if (s < last) b.to(b.slot(next, s));
  }
}

}  // namespace convoy::coll
