#pragma once

#include <optional>

#include "base/reason.h"
#include "transport/device/device_pool.h"

namespace convoy::transport {

// Another process's slab, as one GPU sees it. A mapping that opens may still lose or corrupt data,
// as over PCIe with the IOMMU on, so it is tried once with real bytes.
class PeerSlab {
 public:
  // The trial writes to the place with that number in the slab's header. `own` is null unless the
  // slab is on another GPU of this very process.
  PeerSlab(gpu::Device& device, const RemoteLease& theirs, int place, const DeviceSlab* own);
  ~PeerSlab();
  PeerSlab(const PeerSlab&) = delete;
  PeerSlab& operator=(const PeerSlab&) = delete;

  bool is_open() const { return memory_ != nullptr; }
  // Never waits. From the first call until this holds, the owner must not reset its GPU.
  bool is_tried() { return is_tried_ || advance_trial(); }
  // Once it is: why it cannot be used, if so.
  const Detour& detour() const { return detour_; }
  char* address() const { return memory_->address(); }
  gpu::Device& device() const { return device_; }
  const RemoteLease& theirs() const { return theirs_; }

  std::atomic<bool> carries_flags = false;  // kernels have signalled through it

 private:
  void start_trial();
  bool advance_trial();

  gpu::Device& device_;
  const RemoteLease theirs_;
  const int place_;
  std::shared_ptr<gpu::Region> memory_;
  Detour detour_;
  std::atomic<bool> is_tried_;
  std::mutex trying_;
  std::optional<gpu::HostBuffer> patterns_;  // the one to write, and the two that are read
  gpu::QueueLease queue_;
  gpu::Ticket ticket_ = gpu::kAlreadyDone;
};

}  // namespace convoy::transport
