#pragma once

#include <deque>
#include <map>

#include "gpu/launch/enqueued_kernel.h"

namespace convoy::engine {

// The layouts that queued kernels follow, until those have run, or for good if they are captured.
class KeptLayouts {
 public:
  KeptLayouts(gpu::Device& device, gpu::EnqueuedKernel& kernel)
      : device_(device), kernel_(kernel) {}

  // Nothing if the device has no room for its layout. In a capture, it throws then.
  std::optional<gpu::MoveEnd> end_for(const gpu::Operand& operand,
                                      gpu::EnqueuedKernel::Target target, Waiter& waiter);
  // For the work that has been queued so far.
  void keep(const std::vector<std::shared_ptr<const gpu::Layout>>& layouts);

 private:
  gpu::Device& device_;
  gpu::EnqueuedKernel& kernel_;
  std::deque<std::pair<uint64_t, std::shared_ptr<const gpu::Layout>>> by_ticket_;
  // With a copy in pinned memory, unless the device has one.
  std::map<std::shared_ptr<const gpu::Layout>, const char*> of_graphs_;
};

}  // namespace convoy::engine
