#pragma once

#include "engine/agree/gpu_binding.h"
#include "engine/agree/vote_exchange.h"

namespace convoy::engine {

// By rank: the one block of its input, and of its output, that this rank has to do with.
using PeerBlocks = std::array<std::vector<gpu::Operand>, 2>;

// For `direct`: lets the ranks of one node reach each other's own buffers, on GPUs by mapping them,
// and on the host through the kernel.
class PeerBuffers {
 public:
  PeerBuffers(transport::Team& team, VoteExchange& votes);

  bool has_failed_on(coll::Link link) const { return works_[static_cast<size_t>(link)] == false; }
  // Before the vote. The device is null for host memory. Returns false if the buffers cannot be
  // reached: for their layout, or their kind of memory.
  bool offer(const Task& task, gpu::Device* device);

  // After it, if all have offered. Finds the others' blocks that the schedule uses, and has all
  // agree on whether that worked. The binding is null unless this rank works on a GPU.
  void map_peers(const Task& task, const coll::Schedule& schedule, coll::Link link,
                 GpuBinding* binding);
  // Returns whether anything happened.
  bool advance();
  bool done() const { return phase_ == Phase::done; }
  bool is_behind_program_stream() const {
    return phase_ == Phase::entering && queue_->is_behind_program_stream();
  }

  const PeerBlocks& blocks() const { return blocks_; }
  // Once the call is over.
  void leave();

 private:
  enum class Phase : uint8_t { entering, confirming, done };
  struct BufferTable;

  BufferTable& table_of(int rank) const;
  bool offer_side(const std::vector<gpu::Operand>& operands, const std::vector<uint64_t>& sizes,
                  gpu::Device* device, int side);
  // These two return what has gone wrong, or nothing.
  std::string find_blocks(const coll::Schedule& schedule, gpu::Device* device);
  std::string try_host_copies() const;
  void post_verdict();

  const coll::Cluster& cluster_;
  transport::Node& node_;
  VoteExchange& votes_;
  transport::BufferCache& cache_;
  int rank_;
  std::array<uint64_t, 2> probe_;  // the others read the first word, and write the second
  std::array<std::optional<bool>, 3> works_;  // by link; nothing before it has been tried

  Phase phase_ = Phase::done;
  coll::Link link_{};
  gpu::GpuQueue* queue_ = nullptr;
  gpu::Ticket entry_ = gpu::kAlreadyDone;
  std::string error_text_;
  PeerBlocks blocks_;
  std::vector<std::shared_ptr<gpu::Region>> held_;
};

}  // namespace convoy::engine
