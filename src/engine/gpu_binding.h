#pragma once

#include <string>
#include <utility>
#include <vector>

#include "engine/device_scratch.h"
#include "engine/outcome.h"
#include "engine/traffic.h"
#include "transport/node.h"

namespace convoy::engine {

// What one communicator holds on the GPU that this rank's buffers are on.
class GpuBinding {
 public:
  GpuBinding(gpu::Device& device, DeviceScratch& scratch, uint64_t most_scratch,
             const transport::Node& node, transport::Channel* channel);
  ~GpuBinding();
  GpuBinding(const GpuBinding&) = delete;
  GpuBinding& operator=(const GpuBinding&) = delete;

  gpu::Device& device() const { return device_; }
  gpu::GpuQueue& queue() const { return *queue_; }
  // Between calls.
  void set_urgency(bool urgent) {
    if (std::exchange(urgent_, urgent) != urgent) queue_ = device_.lease_queue(urgent);
  }

  // Why this rank cannot be reached by IPC, and what to tell the user about it.
  Reason trouble() const { return trouble_; }
  const std::string& notice() const { return notice_; }

  uint64_t scratch_bytes() const;
  ScratchCard card() const { return block_ == nullptr ? ScratchCard{} : block_->card; }

  // Opens the peers' scratch. Returns what to tell the user if that fails, or nothing.
  std::string link(const std::vector<ScratchCard>& cards);
  // Each member's device scratch, once linked.
  const std::vector<char*>& device_scratch() const { return addresses_; }

  // The node's shared scratch as kernels see it, or null if it cannot be pinned.
  char* pinned_scratch();

  // For a call over the gpu link: the device scratch if the network can move it, or else the
  // shared.
  const Wire& wire() const { return wire_; }

  // After a failure, peers may still write to the scratch, so nobody else may have it.
  void withhold_scratch() { block_ = nullptr; }

 private:
  void prepare_wire(transport::Channel& channel);

  gpu::Device& device_;
  DeviceScratch& scratch_;
  const transport::Node& node_;
  Pool<gpu::GpuQueue>::Lease queue_;
  bool urgent_ = false;
  DeviceScratch::Block* block_ = nullptr;
  Reason trouble_ = Reason::none;
  std::string notice_;
  std::vector<std::shared_ptr<gpu::Region>> opened_;
  std::vector<char*> addresses_;
  bool pinning_tried_ = false;
  std::unique_ptr<gpu::Region> pinned_;
  bool alone_;
  std::shared_ptr<transport::Enrolment> enrolment_;
  Wire wire_;
};

}  // namespace convoy::engine
