// ring: each rank writes only to the one at the next position. A part starts at the rank after its
// owner, and collects one contribution per hop until it is home; for an allgather it then goes
// round once more. Where the cluster has several rings, each takes a share of an allreduce.
//
// Reduce-scatter and allgather take P steps and S(P-1)/P bytes per rank; allreduce takes 2P-1 steps
// and twice the bytes.
#include "base/numbers.h"
#include "coll/algorithms/algorithms.h"

namespace convoy::coll {

int rings_for(Collective collective, const Cluster& cluster) {
  if (collective != Collective::allreduce || cluster.rings().empty()) return 1;
  return static_cast<int>(cluster.rings().size());
}

void plan_ring(const Problem& problem, const Choice& /*choice*/, Builder& b) {
  const Cluster& cluster = *problem.cluster;
  const int ranks = problem.ranks;
  const Collective kind = family(problem.collective);
  const int rings = rings_for(kind, cluster);
  const auto ahead = [&](int ring, int places) {
    const int position = cluster.position_of(problem.rank);
    if (rings == 1) return cluster.rank_at(wrap(position + places, ranks));
    const Ring& order = cluster.rings()[ring];
    const auto own =
        static_cast<int>(std::find(order.begin(), order.end(), position) - order.begin());
    return cluster.rank_at(order[wrap(own + places, ranks)]);
  };
  // The step in which this rank handles its own part, and the last one. Step s fills a ring's slot
  // s.
  const int turn = kind == Collective::allgather ? 0 : ranks - 1;
  const int last = kind == Collective::reduce_scatter ? turn : turn + ranks - 1;
  if (kind == Collective::allreduce) {
    b.cut_vector_alike(rings * ranks, rings * last * b.slot_factor());
  } else {
    b.cut_blocks(last * b.slot_factor() + 1);
  }

  const bool is_saved = kind == Collective::reduce_scatter;
  Operand saved{};
  for (int s = 0; s <= last; ++s) {
    b.step(s);
    if (s == 0 && is_saved)
      saved = b.save_own_part(b.part_of(problem.rank), last * b.slot_factor());
    for (int ring = 0; ring < rings; ++ring) {
      const Part part = b.part_of(ring * ranks + ahead(ring, turn - s));
      const int slot = ring * last + s;
      b.piece(part);
      if (s > 0) b.from(b.inbox(ahead(ring, -1), s - 1, part, slot - 1));
      if (s <= turn) b.from(s == turn && is_saved ? saved : b.input(part));
      const bool there_already = kind == Collective::allgather && problem.in_place && s == 0;
      if (s >= turn && !there_already) b.to(b.output(part));
      if (s < last) b.to(b.send_slot(ahead(ring, 1), part, slot, last + s));
    }
  }
}

}  // namespace convoy::coll
