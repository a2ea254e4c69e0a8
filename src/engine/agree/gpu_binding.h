#pragma once

#include <string>
#include <utility>
#include <vector>

#include "engine/call/outcome.h"
#include "engine/run/net_transfers.h"
#include "transport/node.h"
#include "transport/peer_memory/device_scratch.h"

namespace convoy::engine {

// Why data goes through host memory, and what to tell the user about it, if anything.
struct Detour {
  static Detour because(Reason reason, const std::string& cause, const char* remedy) {
    return {reason, text(cause, "; data goes through host memory, which is slower. ", remedy)};
  }

  Reason reason = Reason::none;
  std::string notice{};
};

// What one communicator holds on the GPU that this rank's buffers are on.
class GpuBinding {
 public:
  GpuBinding(gpu::Device& device, DeviceScratch& scratch, const transport::Node& node,
             transport::Channel* channel);

  gpu::Device& device() const { return device_; }
  gpu::GpuQueue& queue() const { return *queue_; }
  // Between calls.
  void set_urgency(bool urgent) {
    if (std::exchange(urgent_, urgent) != urgent) queue_ = device_.lease_queue(urgent);
  }

  // For one call, as DeviceScratch::take() does. Net slots may use `shared_bytes` of shared
  // scratch.
  void borrow_scratch(uint64_t wanted, uint64_t least, uint64_t shared_bytes);
  // No peer may still be using it.
  void return_scratch() { chunk_ = {}; }
  uint64_t scratch_bytes() const { return chunk_.bytes(); }
  // Why the peers cannot reach this rank in this call.
  const Detour& trouble() const { return trouble_; }

  // Whether the scratch lies elsewhere than the last card said.
  bool has_moved() const;
  // An empty one if there is no scratch.
  const ScratchExport& new_export();
  // Opens the peers' scratch.
  Detour link(const std::vector<ScratchExport>& exports);
  // Each member's device scratch, once linked. Null for one that has none.
  const std::vector<char*>& device_scratch() const { return addresses_; }
  bool has_unproven_links() const;
  void note_links_proven();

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
  };

  char* own_scratch() const {
    return chunk_.slab<ScratchSlab>().memory->address() + chunk_.offset();
  }
  void prepare_net(uint64_t shared_bytes);

  gpu::Device& device_;
  DeviceScratch& scratch_;
  const transport::Node& node_;
  transport::Channel* channel_;
  gpu::QueueLease queue_;
  bool urgent_ = false;
  gpu::Chunk chunk_;
  ScratchExport export_;
  Detour trouble_;
  std::vector<std::shared_ptr<PeerSlab>> opened_;
  std::vector<gpu::Uuid> allowed_;  // by member: a GPU whose memory may be opened
  std::vector<char*> addresses_;
  std::vector<Pinned> pinned_;
  NetBuffer net_;
};

}  // namespace convoy::engine
