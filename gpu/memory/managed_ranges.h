#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>

#include "gpu/memory/layout.h"

namespace convoy::gpu {

// The managed allocations that a vendor's runtime has found, where a launch must say whether it
// touches any. It may still hold some that have been freed.
class ManagedRanges {
 public:
  // The allocation takes the place of all that it overlaps.
  void note(uintptr_t begin, uintptr_t end, bool is_managed);
  bool may_hold(const Operand& data, uint64_t bytes) const;

 private:
  std::atomic<bool> any_ = false;
  mutable std::mutex mutex_;
  std::map<uintptr_t, uintptr_t> begins_;  // by their ends
};

}  // namespace convoy::gpu
