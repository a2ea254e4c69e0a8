// twoshot: an allreduce that only writes to peers, so that its data can travel as packets. Each
// rank pushes part r of its input to rank r, which combines the copies in rank order, and pushes
// the result to all in the same pass.
//
// 3 steps, and 2S(P-1)/P bytes per rank.
#include "base/numbers.h"
#include "coll/algorithms/algorithms.h"

namespace convoy::coll {

void plan_twoshot(const Problem& problem, const Choice& /*choice*/, Builder& b) {
  const int ranks = problem.ranks;
  const int own = problem.rank;
  const auto slot = [&](int shot, int sender, int receiver) {
    return b.slot(receiver, shot * (ranks - 1) + wrap(sender - receiver - 1, ranks));
  };
  b.cut_vector(ranks, 2 * (ranks - 1));

  b.step(0);
  for (int turn = 1; turn < ranks; ++turn) {
    const int peer = (own + turn) % ranks;
    b.piece(b.part_of(peer)).from(b.input(b.part_of(peer))).to(slot(0, own, peer));
  }

  b.step(1);
  const Part part = b.part_of(own);
  b.piece(part);
  for (int sender = 0; sender < ranks; ++sender) {
    b.wait(sender, 0);
    b.from(sender == own ? b.input(part) : slot(0, sender, own));
  }
  for (int turn = 1; turn < ranks; ++turn) b.to(slot(1, own, (own + turn) % ranks));
  b.to(b.output(part));

  b.step(2);
  for (int turn = 1; turn < ranks; ++turn) {
    const int peer = (own + turn) % ranks;
    b.wait(peer, 1);
    b.piece(b.part_of(peer)).from(slot(1, peer, own)).to(b.output(b.part_of(peer)));
  }
}

}  // namespace convoy::coll
