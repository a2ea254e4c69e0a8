// push: every rank writes what each other rank needs of its input straight into that rank's
// scratch, where it is combined in rank order, or copied out. No slot is written twice, and nothing
// is read from afar, so the data can travel as packets, which need no flags. It suits small calls.
//
// 2 steps. Each block crosses once; a vector crosses once for each rank that needs it.
#include "base/numbers.h"
#include "coll/algorithms/algorithms.h"

namespace convoy::coll {
namespace {

Part block_for(int rank, const std::vector<uint64_t>& blocks, const Builder& b) {
  return blocks.size() > 1 ? b.block(rank, blocks[rank]) : b.block(0, blocks[0]);
}

int slot_for(const Problem& problem, int sender, int receiver) {
  return wrap(sender - receiver - 1, problem.ranks);
}

void send(const Problem& problem, Builder& b) {
  bool has_piece = false;
  for (int turn = 1; turn < problem.ranks; ++turn) {
    const int receiver = (problem.rank + turn) % problem.ranks;
    if (!problem.contributes(problem.rank, receiver)) continue;
    const Part part = block_for(receiver, problem.input, b);
    if (!has_piece) b.piece(part).from(b.input(part));
    has_piece = problem.input.size() == 1;
    b.to(b.slot(receiver, slot_for(problem, problem.rank, receiver)));
  }
}

void combine(const Problem& problem, Builder& b) {
  const Part own = block_for(problem.rank, problem.input, b);
  const Operand own_input = b.save_own_part(own, problem.ranks - 1);
  if (own.bytes == 0 || !problem.contributes(0, problem.rank)) return;
  b.step(1);
  b.piece(own);
  for (int sender = 0; sender < problem.ranks && problem.contributes(sender, problem.rank);
       ++sender) {
    b.wait(sender, 0);
    b.from(sender == problem.rank ? own_input
                                  : b.own_slot(slot_for(problem, sender, problem.rank)));
  }
  b.to(b.output(own));
}

void copy_out(const Problem& problem, Builder& b) {
  if (problem.output.empty()) return;
  if (!problem.in_place && problem.contributes(problem.rank, problem.rank)) {
    const Part own = b.block(problem.rank, block_for(problem.rank, problem.output, b).bytes);
    b.piece(own).from(b.input(own)).to(b.output(own));
  }
  b.step(1);
  for (int sender = 0; sender < problem.ranks; ++sender) {
    const Part part = block_for(sender, problem.output, b);
    if (sender == problem.rank || !problem.contributes(sender, problem.rank) || part.bytes == 0)
      continue;
    b.wait(sender, 0);
    b.piece(part).from(b.own_slot(slot_for(problem, sender, problem.rank))).to(b.output(part));
  }
}

}  // namespace

void plan_push(const Problem& problem, const Choice& /*choice*/, Builder& b) {
  b.cut_blocks(problem.ranks);
  b.step(0);
  send(problem, b);
  traits(problem.collective).reduces ? combine(problem, b) : copy_out(problem, b);
}

}  // namespace convoy::coll
