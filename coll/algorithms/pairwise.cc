// pairwise(k): every block goes straight from the rank that has it to the rank that wants it.
//
// In an all-to-all, the partner of rank r in turn t is t-r, so partners exchange in both directions
// at once, and a block has left before MPI_IN_PLACE overwrites it. A step takes k turns (all by
// default). Gather and scatter have one step per rank, and two in sequence.
//
// An all-to-all takes 2 ceil(P/k) steps. Each block crosses once.
#include "base/numbers.h"
#include "coll/algorithms/algorithms.h"

namespace convoy::coll {
namespace {

void copy_own_block(const Problem& problem, const std::vector<uint64_t>& blocks, Builder& b) {
  if (problem.in_place) return;
  const Part part = b.block(problem.rank, blocks[problem.rank]);
  b.piece(part).from(b.input(part)).to(b.output(part));
}

void plan_alltoall(const Problem& problem, int turns_per_step, Builder& b) {
  const int ranks = problem.ranks;
  const auto slot_for = [&](int owner, int other) { return wrap(other - owner - 1, ranks); };
  b.cut_blocks((ranks - 1) * b.slot_factor());
  for (int first = 0, id = 0; first < ranks; first += turns_per_step, id += 2) {
    const int end = std::min(first + turns_per_step, ranks);
    b.step(id);
    for (int turn = first; turn < end; ++turn) {
      const int partner = wrap(turn - problem.rank, ranks);
      const Part part = b.block(partner, problem.input[partner]);
      if (partner == problem.rank) {
        copy_own_block(problem, problem.input, b);
      } else {
        const int spare = ranks - 1 + slot_for(problem.rank, partner);
        b.piece(part)
            .from(b.input(part))
            .to(b.outbox(partner, part, slot_for(partner, problem.rank), spare));
      }
    }
    b.step(id + 1);
    for (int turn = first; turn < end; ++turn) {
      const int partner = wrap(turn - problem.rank, ranks);
      const Part part = b.block(partner, problem.output[partner]);
      if (partner == problem.rank || part.bytes == 0) continue;
      b.piece(part)
          .from(b.inbox(partner, id, part, slot_for(problem.rank, partner)))
          .to(b.output(part));
    }
  }
}

// In both rooted calls the block rests in the scratch of the other rank, so that the root needs a
// slot for each of them only if there are several nodes.
void plan_rooted(const Problem& problem, Builder& b) {
  const bool gather = family(problem.collective) == Collective::gather;
  b.cut_blocks(problem.cluster->nodes() > 1 ? problem.ranks : 1, 2);
  b.step(0);
  if (problem.rank != problem.root) {
    const Part part = b.block(0, gather ? problem.input[0] : problem.output[0]);
    if (part.bytes == 0) return;
    if (!gather) {
      b.piece(part).from(b.inbox(problem.root, 0, part, 0)).to(b.output(part));
    } else if (b.is_remote(problem.root)) {
      b.piece(part).from(b.input(part)).to(b.outbox(problem.root, part, 0, 0));
    } else {
      b.piece(part).from(b.input(part)).to(b.own_slot(0));
      b.lend(problem.root);
    }
    return;
  }

  const std::vector<uint64_t>& blocks = gather ? problem.output : problem.input;
  for (int rank = 0; rank < problem.ranks; ++rank) {
    const Part part = b.block(rank, blocks[rank]);
    if (rank == problem.root || part.bytes == 0) continue;
    if (!gather) {
      b.piece(part).from(b.input(part)).to(b.outbox(rank, part, 0, rank));
    } else if (b.is_remote(rank)) {
      b.piece(part).from(b.inbox(rank, 0, part, rank)).to(b.output(part));
    } else {
      b.wait(rank, 0);
      b.piece(part).from(b.slot(rank, 0)).to(b.output(part));
    }
  }
  copy_own_block(problem, blocks, b);
}

}  // namespace

void plan_pairwise(const Problem& problem, const Choice& choice, Builder& b) {
  if (family(problem.collective) == Collective::alltoall) {
    plan_alltoall(problem, choice.number_or(problem.ranks), b);
  } else {
    plan_rooted(problem, b);
  }
}

}  // namespace convoy::coll
