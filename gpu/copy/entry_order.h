#pragma once

#include <vector>

#include "gpu/discovery/place.h"

namespace convoy::gpu {

// Remembers how far the program had filled its stream when a call began. To follow that
// stream later instead would also wait for the work that the call is meant to overlap.
class EntryOrder {
 public:
  // For data on several GPUs, the default stream is that of every GPU that Convoy has met.
  void capture(const Place& place, const ProgramStream& stream);
  // Never waits.
  bool passed();
  void wait(Waiter& waiter);

 private:
  // Kept once they are reached, or else the pool's peak would depend on timing.
  std::vector<Pool<Fence>::Lease> fences_;
  size_t reached_ = 0;
};

}  // namespace convoy::gpu
