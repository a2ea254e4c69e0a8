// ring: each rank writes only to the one at the next position. A part starts at the rank after its
// owner, and collects one contribution per hop until it is home; for an allgather it then goes
// round once more. Where the cluster has several rings, each takes a share of an allreduce.
//
// Reduce-scatter and allgather take P steps and S(P-1)/P bytes per rank; allreduce takes 2P-1 steps
// and twice the bytes.
//
// Where the rings pass pairs of GPUs, only the second of each pair owns a part, and hands its sum
// back to the first. A part then crosses from pair to pair P-2 times, and there are P/2 of them. So
// the narrow links carry 2S(P-2)/P bytes, which is the least that a ring of P/2 cards can do with.
#include "base/numbers.h"
#include "coll/algorithms/algorithms.h"

namespace convoy::coll {

int rings_for(Collective collective, const Cluster& cluster) {
  if (collective != Collective::allreduce || cluster.rings().all.empty()) return 1;
  return static_cast<int>(cluster.rings().all.size());
}

int ranks_per_part(Collective collective, const Cluster& cluster) {
  return rings_for(collective, cluster) > 1 && cluster.rings().pass_pairs ? 2 : 1;
}

void plan_ring(const Problem& problem, const Choice& /*choice*/, Builder& b) {
  const Cluster& cluster = *problem.cluster;
  const int ranks = problem.ranks;
  const Collective kind = family(problem.collective);
  const int rings = rings_for(kind, cluster);
  const int sharing = ranks_per_part(kind, cluster);
  const auto place_in = [&](int ring) {
    const int position = cluster.position_of(problem.rank);
    if (rings == 1) return position;
    const Ring& order = cluster.rings().all[ring];
    return static_cast<int>(std::find(order.begin(), order.end(), position) - order.begin());
  };
  const auto ahead = [&](int ring, int places) {
    const int place = wrap(place_in(ring) + places, ranks);
    return cluster.rank_at(rings == 1 ? place : cluster.rings().all[ring][place]);
  };
  // The step in which this rank handles its own part, and the last one. Step s fills a ring's slot
  // s, or s/2 if a rank has work only in every other step.
  const int turn = kind == Collective::allgather ? 0 : ranks - 1;
  const int last = kind == Collective::reduce_scatter ? turn : turn + ranks - 1;
  if (kind == Collective::allreduce) {
    b.cut_vector_alike(rings * ranks / sharing, rings * last / sharing * b.slot_factor());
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
      const int owner = wrap(place_in(ring) + turn - s, ranks);
      if (sharing == 2 && owner % 2 == 0) continue;
      const Part part = b.part_of(sharing == 2 ? (ring * ranks + owner) / 2
                                               : ring * ranks + ahead(ring, turn - s));
      const auto slot = [&](int step) { return (ring * last + step) / sharing; };
      b.piece(part);
      if (sharing == 2 && s == last) {
        b.from(b.inbox(ahead(ring, 1), turn, part, slot(s - 1)));
      } else if (s > 0) {
        b.from(b.inbox(ahead(ring, -1), s - 1, part, slot(s - 1)));
      }
      if (s <= turn) b.from(s == turn && is_saved ? saved : b.input(part));
      const bool there_already = kind == Collective::allgather && problem.in_place && s == 0;
      if (s >= turn && !there_already) b.to(b.output(part));
      if (s + sharing <= last) b.to(b.send_slot(ahead(ring, 1), part, slot(s), last + s));
      if (sharing == 2 && s == turn) b.to(b.send_slot(ahead(ring, -1), part, slot(last - 1), 0));
    }
  }
}

}  // namespace convoy::coll
