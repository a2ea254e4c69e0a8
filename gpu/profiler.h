// Named ranges in the timelines of the vendors' profilers.
#pragma once

#include <cstdint>

namespace convoy::gpu {

struct Profiler {
  uint64_t (*begin)(const char* name) = nullptr;
  void (*end)(uint64_t range) = nullptr;
};

// Without functions, unless one has been attached to this process.
Profiler attached_profiler();

}  // namespace convoy::gpu
