// pairwise(k): every block goes straight from the rank that has it to the rank that wants it.
//
// In an all-to-all, the partner of rank r in turn t is t-r, so partners exchange in both directions
// at once, and a block has left before MPI_IN_PLACE overwrites it. A step takes k turns (all by
// default). Gather and scatter have one step per rank, and two in sequence.
//
// An all-to-all takes 2 ceil(P/k) steps. Each block crosses once. Where blocks differ in size, so
// do their chunks, and the number of rounds follows the data rather than the number of ranks.
#include "base/numbers.h"
#include "coll/algorithms/algorithms.h"
#include "coll/pipeline.h"

namespace convoy::coll {
namespace {

void copy_own_block(const Problem& problem, const std::vector<uint64_t>& blocks, Builder& b) {
  if (problem.in_place) return;
  const Part part = b.block(problem.rank, blocks[problem.rank]);
  b.piece(part).from(b.input(part)).to(b.output(part));
}

void cut(const Problem& problem, int blocks, uint64_t bytes, int depth, Builder& b) {
  if (traits(problem.collective).shared_size) return b.cut_blocks(blocks, depth);
  b.cut_in_proportion(blocks, bytes, depth);
}

// Hands out net slots, which no other rank needs to know.
struct NetSlots {
  int take(const Part& part, const Builder& b) {
    const int slot = b.slot_after(blocks, bytes);
    blocks += part.bytes > 0 ? 1 : 0;
    bytes += part.bytes;
    return slot;
  }

  int blocks;
  uint64_t bytes;
};

void plan_alltoall(const Problem& problem, int turns_per_step, Builder& b) {
  const Cluster& cluster = *problem.cluster;
  const int ranks = problem.ranks;
  const int members = cluster.size_of(cluster.node_of(problem.rank));
  cut(problem, (ranks - 1) * b.slot_factor(), problem.largest_total * b.slot_factor(), 1, b);
  std::array<uint64_t, kMaxRanks> own_inboxes;
  NetSlots net{members - 1, find_inboxes(problem, own_inboxes.data())};
  // The sender's, which is beside the receiver.
  const auto slot_for = [&](int sender, int receiver) {
    const int from = cluster.index_of(sender);
    const int to = cluster.index_of(receiver);
    const uint64_t bytes_before = receiver == problem.rank  ? own_inboxes[from]
                                  : problem.inboxes.empty() ? 0
                                                            : problem.inboxes[to];
    return b.slot_after(wrap(from - to - 1, members), bytes_before);
  };
  if (cluster.nodes() > 1 && turns_per_step >= ranks) b.lag_from(1);
  for (int first = 0, id = 0; first < ranks; first += turns_per_step, id += 2) {
    const int end = std::min(first + turns_per_step, ranks);
    b.step(id);
    for (int turn = first; turn < end; ++turn) {
      const int partner = wrap(turn - problem.rank, ranks);
      const Part part = b.block(partner, problem.input[partner]);
      if (partner == problem.rank) {
        copy_own_block(problem, problem.input, b);
      } else if (part.bytes > 0) {
        const int slot = b.is_remote(partner) ? net.take(part, b) : slot_for(problem.rank, partner);
        b.piece(part).from(b.input(part)).to(b.send_slot(partner, part, slot, slot));
      }
    }
    b.step(id + 1);
    for (int turn = first; turn < end; ++turn) {
      const int partner = wrap(turn - problem.rank, ranks);
      const Part part = b.block(partner, problem.output[partner]);
      if (partner == problem.rank || part.bytes == 0) continue;
      const int slot = b.is_remote(partner) ? net.take(part, b) : slot_for(partner, problem.rank);
      b.piece(part).from(b.inbox(partner, id, part, slot)).to(b.output(part));
    }
  }
}

// In both rooted calls the block rests in the scratch of the other rank, so that the root needs a
// slot for each of them only if there are several nodes.
void plan_rooted(const Problem& problem, Builder& b) {
  const bool gather = family(problem.collective) == Collective::gather;
  if (problem.cluster->nodes() > 1) {
    cut(problem, problem.ranks, problem.largest_total, 2, b);
  } else {
    b.cut_blocks(1, 2);
  }
  b.step(0);
  if (problem.rank != problem.root) {
    const Part part = b.block(0, gather ? problem.input[0] : problem.output[0]);
    if (part.bytes == 0) return;
    if (!gather) {
      b.piece(part).from(b.inbox(problem.root, 0, part, 0)).to(b.output(part));
    } else if (b.is_remote(problem.root)) {
      b.piece(part).from(b.input(part)).to(b.send_slot(problem.root, part, 0, 0));
    } else {
      b.piece(part).from(b.input(part)).to(b.own_slot(0));
      b.lend(problem.root);
    }
    return;
  }

  const std::vector<uint64_t>& blocks = gather ? problem.output : problem.input;
  NetSlots net{};
  for (int rank = 0; rank < problem.ranks; ++rank) {
    const Part part = b.block(rank, blocks[rank]);
    if (rank == problem.root || part.bytes == 0) continue;
    if (!gather) {
      b.piece(part).from(b.input(part)).to(b.send_slot(rank, part, 0, net.take(part, b)));
    } else if (b.is_remote(rank)) {
      b.piece(part).from(b.inbox(rank, 0, part, net.take(part, b))).to(b.output(part));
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
