#pragma once

#include "coll/schedule.h"
#include "engine/call/task.h"
#include "engine/run/net_transfers.h"
#include "gpu/queue.h"

namespace convoy::engine {

// Where a schedule's operands lie, as this rank's queue reaches them.
struct OperandBases {
  const std::vector<char*>* scratch = nullptr;  // of each member of the node
  NetBuffer net;
  // Device scratch and the program's buffers are: a program may free or reset them as soon as the
  // call returns, so the rank must see its borrowers out. Shared host memory outlives any one rank.
  bool wait_for_readers = false;
  Encoding encoding;
  // The other ranks' inputs and outputs, if the schedule uses them.
  const std::array<std::vector<gpu::Operand>, 2>* their_blocks = nullptr;
  gpu::Reuse scratch_reuse = gpu::Reuse::soon;
  gpu::Reuse output_reuse = gpu::Reuse::soon;
};

// Turns the steps of a schedule into work for a queue.
class Translator {
 public:
  explicit Translator(const coll::Cluster& cluster) : cluster_(cluster) {}

  void start(const coll::Schedule& schedule, const Task& task, const OperandBases& bases);
  // Returns whether there was any.
  bool submit(const coll::Step& step, uint64_t round, gpu::Queue& queue);

 private:
  void add_operand(const coll::Operand& operand, uint64_t round);
  void set_formats(const coll::Piece& piece);
  void pack_sources(uint64_t& packed);

  const coll::Cluster& cluster_;
  const coll::Schedule* schedule_ = nullptr;
  const Task* task_ = nullptr;
  OperandBases bases_;
  uint64_t lane_start_ = 0;
  gpu::Work work_;
  gpu::Work packing_;
};

}  // namespace convoy::engine
