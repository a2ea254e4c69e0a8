// ring: each rank writes only to the one at the next position. A part starts at the rank after its
// owner, and collects one contribution per hop until it is home; for an allgather it then goes
// round once more.
//
// Reduce-scatter and allgather take P steps and S(P-1)/P bytes per rank; allreduce takes 2P-1 steps
// and twice the bytes.
#include "base/numbers.h"
#include "coll/algorithms/algorithms.h"

namespace convoy::coll {

void plan_ring(const Problem& problem, const Choice& /*choice*/, Builder& b) {
  const int ranks = problem.ranks;
  const auto ahead = [&](int places) {
    return problem.cluster->rank_at(
        wrap(problem.cluster->position_of(problem.rank) + places, ranks));
  };
  const Collective kind = family(problem.collective);
  // The step in which this rank handles its own part, and the last one. Step s fills slot s.
  const int turn = kind == Collective::allgather ? 0 : ranks - 1;
  const int last = kind == Collective::reduce_scatter ? turn : turn + ranks - 1;
  if (kind == Collective::allreduce) {
    b.cut_vector_alike(ranks, last * b.slot_factor());
  } else {
    b.cut_blocks(last * b.slot_factor() + 1);
  }

  Operand own_input{};
  for (int s = 0; s <= last; ++s) {
    b.step(s);
    if (s == 0) own_input = b.save_own_part(b.part_of(problem.rank), last * b.slot_factor());
    const Part part = b.part_of(ahead(turn - s));
    b.piece(part);
    if (s > 0) b.from(b.inbox(ahead(-1), s - 1, part, s - 1));
    if (s <= turn) b.from(s == turn ? own_input : b.input(part));
    const bool there_already = kind == Collective::allgather && problem.in_place && s == 0;
    if (s >= turn && !there_already) b.to(b.output(part));
    if (s < last) b.to(b.send_slot(ahead(1), part, s, last + s));
  }
}

}  // namespace convoy::coll
