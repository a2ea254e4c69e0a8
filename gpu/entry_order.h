#pragma once

#include "gpu/place.h"

namespace convoy::gpu {

// Remembers how far the program had filled the default stream when a nonblocking call began. To
// follow that stream later instead would also wait for the work that the call is meant to overlap.
class EntryOrder {
 public:
  // Returns false for data on several GPUs, whose streams are left to be followed later.
  bool capture(const Place& place) {
    if (place.on_several_devices) return false;
    if (place.device == nullptr) return true;
    fence_ = place.device->lease_fence();
    fence_->record();
    return true;
  }

  bool passed() {
    if (fence_ && fence_->reached()) fence_.reset();
    return !fence_;
  }

 private:
  Pool<Fence>::Lease fence_;
};

}  // namespace convoy::gpu
