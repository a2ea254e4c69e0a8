#pragma once

#include "engine/agree/agreement.h"
#include "gpu/copy/relay_queue.h"

namespace convoy::engine {

// Where a schedule's operands lie, as this rank's queue reaches them.
struct OperandBases {
  const std::vector<char*>* scratch = nullptr;  // of each member of the node
  NetBuffer net;
  const PeerBlocks* their_blocks = nullptr;
  // A program may free its buffers or reset its GPU as soon as the call returns. Shared host memory
  // outlives any one rank.
  bool wait_for_readers = false;
  gpu::Reuse scratch_reuse = gpu::Reuse::soon;
  gpu::Reuse output_reuse = gpu::Reuse::soon;
};

// Picks the queue that does this rank's work on a call, and finds the operands for it.
class Workspace {
 public:
  explicit Workspace(transport::Team& team) : team_(team), shared_(team.node().ranks()) {}

  gpu::Queue& prepare(const Task& task, const Terms& terms);
  const OperandBases& bases() const { return bases_; }
  void release();
  // In its place after a failure. It waits for the work that is under way.
  void abandon(Waiter& waiter);

 private:
  bool use_shared_scratch(const Terms& terms);

  transport::Team& team_;
  OperandBases bases_;
  std::vector<char*> shared_;  // each member's shared scratch
  gpu::HostQueue host_queue_;
  gpu::GpuQueue* gpu_queue_ = nullptr;
  std::optional<gpu::RelayQueue> relay_queue_;
};

}  // namespace convoy::engine
