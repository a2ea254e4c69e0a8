#pragma once

#include "engine/call/task.h"
#include "transport/node.h"
#include "transport/peer_memory/buffer_cache.h"

namespace convoy::engine {

// Lets the ranks of one node reach each other's own buffers: on GPUs by mapping them, and on the
// host through the kernel.
class PeerBuffers {
 public:
  PeerBuffers(const coll::Cluster& cluster, transport::Node& node, BufferCache& cache,
              int world_rank);

  // Before the vote. The device is null for host memory. Returns false if the buffers cannot be
  // reached: for their layout, or their kind of memory.
  bool offer(const Task& task, gpu::Device* device);

  // After it, if all have offered. Finds the others' blocks that the schedule uses. Returns what to
  // tell the user if that fails, or nothing.
  std::string map_peers(const coll::Schedule& schedule, gpu::Device* device);
  // Whether the kernel lets this process copy from and to the others. Returns likewise.
  std::string try_host_copies() const;
  // Once the call is over.
  void leave();

  // By rank: the one block of its input, and of its output, that this rank has to do with.
  const std::array<std::vector<gpu::Operand>, 2>& blocks() const { return blocks_; }

 private:
  struct BufferTable;
  BufferTable& table_of(int rank) const;
  bool offer_side(const std::vector<gpu::Operand>& operands, const std::vector<uint64_t>& sizes,
                  gpu::Device* device, int side);

  const coll::Cluster& cluster_;
  transport::Node& node_;
  BufferCache& cache_;
  int rank_;
  std::array<std::vector<gpu::Operand>, 2> blocks_;
  std::vector<std::shared_ptr<gpu::Region>> held_;
  std::array<uint64_t, 2> probe_;  // the others read the first word, and write the second
};

}  // namespace convoy::engine
