#pragma once

#include <set>

#include "gpu/copy/copy_queue.h"
#include "p2p/descriptor.h"

namespace convoy::p2p {

// What a process's messages take from its pools, within their share, and the queues that they use.
class SendBuffers {
 public:
  struct Ring {
    gpu::Lease memory;
    uint64_t piece_bytes = 0;
    uint64_t pieces = 0;
    Reason lack = Reason::none;  // why there is no memory
  };
  struct Queues {
    explicit Queues(gpu::Device& device) : packing(device), pulling(device) {}

    gpu::CopyQueue packing;
    gpu::CopyQueue pulling;
  };

  explicit SendBuffers(transport::Peers& own) : peers(own) {}

  std::shared_ptr<Queues> queues_of(gpu::Device& device);
  const std::vector<std::shared_ptr<Queues>>& queues() const { return queues_; }

  // For the descriptor's message. If it must be `whole`, the ring has one piece.
  Ring take_ring(gpu::Device& device, const SendDescriptor& holder, bool whole);
  void give_back(Ring& ring, const SendDescriptor& holder);
  // Whether a message has found no room since a ring last came back.
  bool is_short() const { return is_short_; }
  // Whether a ring is sure to come back, without another call by any program.
  bool will_have_room() const;

  // Its `pieces` are not set.
  Ring take_on_gpu(gpu::Device& device, uint64_t bytes);
  void give_back(gpu::Lease memory) { in_rings_ -= memory.bytes(); }

  // Every message has room in shared host memory from the start, since it cannot be staged once its
  // header has gone. Empty if the system refuses, or too much is pending.
  transport::SharedLease take_on_host(uint64_t bytes, Reason& lack);
  void give_back(const transport::SharedLease& lease);

  transport::Peers& peers;

 private:
  uint64_t in_rings_ = 0;
  uint64_t on_host_ = 0;
  bool is_short_ = false;
  std::set<const SendDescriptor*> holders_;
  std::vector<std::shared_ptr<Queues>> queues_;
};

}  // namespace convoy::p2p
