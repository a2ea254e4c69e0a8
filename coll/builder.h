#pragma once

#include <cstdint>

#include "coll/problem.h"
#include "coll/schedule.h"

namespace convoy::coll {

// Chunks are multiples of this, so that no element is split and scratch suits wide accesses.
constexpr uint64_t kChunkAlignment = 128;
// Or of this, the largest element, where there are too many slots for that.
constexpr uint64_t kSmallestChunk = 16;

// The data that a piece handles.
struct Part {
  int block;
  uint64_t offset;
  uint64_t bytes;
  uint64_t chunk;
};

// The chunk for blocks of so many bytes, in a lane with so many slots. 0 if it lacks them.
uint64_t chunk_for(const Pipeline& pipeline, uint64_t lane_bytes, uint64_t block_bytes,
                   uint64_t slots, uint64_t depth);

// The words in which algorithms write their schedules. Scratch is counted in slots of one chunk.
// The builder reuses the schedule's storage, so that a warm call allocates nothing.
class Builder {
 public:
  Builder(const Problem& problem, Schedule& schedule);

  // An algorithm begins with one of these six. `slots` is the most scratch that any rank needs,
  // and `depth` the number of ranks that data passes through one after another.
  // Each round takes one chunk of every block.
  void cut_blocks(int slots, int depth = 1);
  // Each round takes a segment of the only block, made of `parts` chunks.
  void cut_vector(int parts, int slots, int depth = 1);
  // Likewise, for a sum whose order differs from part to part. Which part an element falls in then
  // does not depend on the scratch that is at hand.
  void cut_vector_alike(int parts, int slots, int depth = 1);
  // As cut_blocks(), for an algorithm that passes bundles on.
  void cut_bundles(int slots, int depth = 1);
  // Each round takes the same share of every block, so that large ones have large chunks. A rank
  // keeps at most so many blocks in scratch, with so many bytes together.
  void cut_in_proportion(int blocks, uint64_t bytes, int depth = 1);
  // One round takes everything, in `parts` chunks, and there is no scratch.
  void take_whole(int parts);

  // False if each part of a segment has to be taken by itself.
  bool parts_adjoin() const { return schedule_.passes == 1; }
  // For a block that lies behind so many others, with so many bytes together.
  int slot_after(int blocks, uint64_t bytes) const;

  Part block(int index, uint64_t bytes) const;
  // So many whole slots in every round, whatever they hold: who passes them on need not know that.
  Part bundle(int slots) const;
  Part segment_parts(int first, int count = 1) const;
  // The part that `rank` owns in an allreduce, a reduce-scatter or an allgather.
  Part part_of(int rank) const;

  Operand input(const Part& part) const;
  Operand output(const Part& part) const;
  Operand input_of(int rank, const Part& part) const;
  Operand output_of(int rank, const Part& part) const;
  Operand slot(int rank, int index) const { return {Space::scratch, rank, index * chunk_}; }
  Operand own_slot(int index) const { return slot(problem_.rank, index); }

  Operand net(int index) const { return {Space::net, problem_.rank, index * chunk_}; }

  void step(int id);
  // As Schedule::lag_from has it. Every rank must have a step from that id on.
  void lag_from(int id);
  void wait(int rank, int step);
  // `rank` will read this rank's scratch, where this step or another rank leaves something.
  void lend(int rank);

  // These are for ranks on other nodes. The transfers after begin_message() may go as one.
  void send(int rank, const Part& part, int slot);
  void receive(int rank, const Part& part, int slot);
  void begin_message() { message_ = Message::begun; }

  // These two are for a rank on any node, and return where to write and read. The sender's `step`
  // writes to the receiver's `slot`, by way of its own `spare_slot` if they are on different nodes.
  Operand send_slot(int receiver, const Part& part, int slot, int spare_slot);
  Operand inbox(int sender, int step, const Part& part, int slot);
  bool is_remote(int rank) const { return !problem_.cluster->share_a_node(rank, problem_.rank); }
  // How many times as many slots an algorithm needs with those.
  int slot_factor() const { return problem_.cluster->nodes() > 1 ? 2 : 1; }

  // A piece is followed by its sources, and then by its destinations.
  Builder& piece(const Part& part);
  Builder& from(const Operand& source);
  Builder& to(const Operand& destination);

  // Where a later step finds this rank's contribution to its own part of a reduction. An in-place
  // reduce-scatter may write its result across that, and then this step saves it to `spare_slot`.
  Operand save_own_part(const Part& part, int spare_slot);

 private:
  uint64_t require_chunk(uint64_t lane_bytes, uint64_t block_bytes, int slots, int depth) const;
  void cut(int parts, int slots, uint64_t part_bytes, uint64_t chunk);
  void share(int rank);
  void transfer(std::vector<Transfer>& all, Range& range, int rank, const Part& part, int slot);

  const Problem& problem_;
  Schedule& schedule_;
  uint64_t part_bytes_ = 0;  // of a segment
  uint64_t chunk_ = 0;
  enum class Message : uint8_t { none, begun, going } message_ = Message::none;
  bool skipping_ = false;  // the current piece is empty
};

}  // namespace convoy::coll
