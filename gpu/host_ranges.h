#pragma once

#include <unistd.h>

#include <cstdint>

namespace convoy::gpu {

// Memory that is the host's for certain: this thread's stack, and the heap below the program break.
// Most small buffers lie there, and asking a driver about one takes ten times as long.
class HostRanges {
 public:
  static bool hold(const void* pointer) {
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    HostRanges& own = of_this_thread_;
    if (own.heap_begin_ == 0) own.find();
    return (own.stack_begin_ <= address && address < own.stack_end_) ||
           (own.heap_begin_ <= address && address < reinterpret_cast<uintptr_t>(sbrk(0)));
  }

 private:
  void find();

  static __thread HostRanges of_this_thread_;

  uintptr_t stack_begin_;
  uintptr_t stack_end_;
  uintptr_t heap_begin_;
};

}  // namespace convoy::gpu
