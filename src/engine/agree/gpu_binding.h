#pragma once

#include <utility>

#include "engine/agree/peer_leases.h"
#include "engine/call/outcome.h"
#include "engine/plan/device_plan_writer.h"
#include "transport/team.h"

namespace convoy::engine {

// This rank's slots for data that goes to or comes from other nodes.
struct NetBuffer {
  char* for_queue = nullptr;
  char* for_network = nullptr;
  const transport::Registration* registration = nullptr;  // if they are in device memory
};

// What one communicator holds on the GPU that this rank's buffers are on.
class GpuBinding {
 public:
  GpuBinding(gpu::Device& device, transport::Team& team);
  ~GpuBinding() { return_scratch(); }
  GpuBinding(const GpuBinding&) = delete;
  GpuBinding& operator=(const GpuBinding&) = delete;

  gpu::Device& device() const { return device_; }
  gpu::GpuQueue& queue() const { return *queue_; }
  // Between calls.
  void set_urgency(bool urgent) {
    if (std::exchange(urgent_, urgent) != urgent) queue_ = device_.lease_queue(urgent);
  }

  // For one call, as DevicePool::take() does. If it needs net slots, they may use
  // `shared_bytes` of shared scratch.
  void borrow_scratch(uint64_t wanted, uint64_t least, std::optional<uint64_t> shared_bytes = {});
  // No peer may still be using it.
  void return_scratch();
  // Returns whether a persistent request may put that off, which it then does at a cost to others.
  bool try_to_keep();
  const gpu::Lease& scratch() const { return lease_; }
  PeerLeases& peer_scratch() { return peer_scratch_; }
  // Why the peers cannot reach this rank in this call.
  const Detour& trouble() const { return trouble_; }

  // Along with the scratch. Returns whether there was one. A pad that is `for_good` is a new one.
  bool borrow_pad(bool for_good = false) {
    pad_ =
        for_good ? pool_.make_pad(device_, gpu::SignalPad::kSmallInbox) : pool_.borrow_pad(device_);
    return pad_ != nullptr;
  }
  gpu::SignalPad& signal_pad() const { return *pad_->pad; }
  const gpu::Lease& pad_memory() const { return pad_->memory; }
  PeerLeases& peer_pads() { return peer_pads_; }
  MemberMemory memory_of(int member) const {
    return {peer_scratch_.addresses()[member], peer_pads_.addresses()[member]};
  }

  // So much of a member's shared scratch as kernels see it, or null if it cannot be pinned.
  char* pinned_scratch(int member, uint64_t bytes);

  // For a call over the gpu link: the device scratch if the network can move it, or else the
  // shared.
  const NetBuffer& net() const { return net_; }

  // After a failure, peers may still write to the scratch, so nobody else may have it. Returns
  // whether this rank's own kernels may still run too. The binding is of no use afterwards.
  bool abandon();

 private:
  struct Pinned {
    uint64_t bytes = 0;  // that were last asked for
    std::shared_ptr<gpu::Region> region;
    uint64_t calls_without = 0;
  };

  void prepare_net(uint64_t shared_bytes);

  gpu::Device& device_;
  transport::DevicePool& pool_;
  const transport::Node& node_;
  transport::Channel* channel_;
  gpu::QueueLease queue_;
  bool urgent_ = false;
  gpu::Lease lease_;
  uint64_t kept_bytes_ = 0;
  PeerLeases peer_scratch_;
  std::shared_ptr<transport::DevicePool::Pad> pad_;
  PeerLeases peer_pads_;
  Detour trouble_;
  std::vector<Pinned> pinned_;
  NetBuffer net_;
};

}  // namespace convoy::engine
