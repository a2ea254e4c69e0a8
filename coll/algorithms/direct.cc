// direct: every rank works on the others' own buffers, without scratch. Of one vector, each rank
// takes a part, combines the inputs there in rank order, and writes the result to every output. A
// block goes straight to where it belongs, moved by the rank that is not the root.
//
// 1 step. An allreduce moves 2S(P-1)/P bytes per rank, and each block crosses once. A broadcast or
// reduction moves up to 2S(P-1)/P at the root.
#include "coll/algorithms/algorithms.h"

namespace convoy::coll {
namespace {

void plan_vector(const Problem& problem, Builder& b) {
  const Part part = b.segment_parts(problem.rank);
  const bool broadcast = problem.collective == Collective::bcast;
  b.piece(part);
  for (int rank = 0; rank < problem.ranks; ++rank) {
    if (!broadcast || rank == problem.root) b.from(b.input_of(rank, part));
  }
  // Starting at its own, so that the ranks write to different ones at any moment.
  for (int turn = 0; turn < problem.ranks; ++turn) {
    const int rank = (problem.rank + turn) % problem.ranks;
    const bool wanted =
        problem.collective == Collective::allreduce || broadcast != (rank == problem.root);
    if (wanted) b.to(b.output_of(rank, part));
  }
}

void plan_reduce_scatter(const Problem& problem, Builder& b) {
  const Part part = b.part_of(problem.rank);
  b.piece(part);
  for (int rank = 0; rank < problem.ranks; ++rank) b.from(b.input_of(rank, part));
  b.to(b.output(part));
}

void plan_allgather(const Problem& problem, Builder& b) {
  const Part part = b.part_of(problem.rank);
  b.piece(part).from(b.input(part));
  for (int turn = problem.in_place ? 1 : 0; turn < problem.ranks; ++turn) {
    b.to(b.output_of((problem.rank + turn) % problem.ranks, part));
  }
}

void plan_alltoall(const Problem& problem, Builder& b) {
  for (int turn = 1; turn <= problem.ranks; ++turn) {
    const int rank = (problem.rank + turn) % problem.ranks;
    const Part part = b.block(rank, problem.output[rank]);
    b.piece(part).from(b.input_of(rank, part)).to(b.output(part));
  }
}

void plan_gather_or_scatter(const Problem& problem, Builder& b) {
  if (problem.in_place) return;
  const bool gather = family(problem.collective) == Collective::gather;
  const Part part = b.block(problem.rank, gather ? problem.input[0] : problem.output[0]);
  b.piece(part)
      .from(gather ? b.input(part) : b.input_of(problem.root, part))
      .to(gather ? b.output_of(problem.root, part) : b.output(part));
}

}  // namespace

void plan_direct(const Problem& problem, const Choice& /*choice*/, Builder& b) {
  const Collective kind = family(problem.collective);
  const bool one_vector = has_one_vector(kind);
  const bool only_at_root = traits(kind).rooted && !one_vector;
  b.take_whole(one_vector ? problem.ranks : 1);
  b.step(0);
  for (int rank = 0; rank < problem.ranks; ++rank) {
    if (!only_at_root || problem.rank == problem.root) b.lend(rank);
  }
  if (one_vector) return plan_vector(problem, b);
  if (only_at_root) return plan_gather_or_scatter(problem, b);
  if (kind == Collective::reduce_scatter) return plan_reduce_scatter(problem, b);
  kind == Collective::allgather ? plan_allgather(problem, b) : plan_alltoall(problem, b);
}

}  // namespace convoy::coll
