#pragma once

#include <unistd.h>

#include <cstdint>

#ifdef __GLIBC__
extern "C" void* __curbrk;  // what sbrk(0) returns, without the call
#endif

namespace convoy::gpu {

// Memory that is the host's for certain: the heap below the program break, and the stacks of the
// first thread and this one. Most small buffers lie there, and asking a driver takes far longer.
class HostRanges {
 public:
  __attribute__((always_inline)) static bool hold(const void* pointer) {
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    return heap_holds(address) || first_stack_.holds(address) || own_stack_holds(address);
  }
  // Whether one of them holds both, and so all that lies between.
  static bool hold_both(const void* one, const void* other);

 private:
  struct Range {
    uintptr_t begin;
    uintptr_t bytes;

    bool holds(uintptr_t address) const { return address - begin < bytes; }
  };

  static uintptr_t program_break() {
#ifdef __GLIBC__
    return reinterpret_cast<uintptr_t>(__atomic_load_n(&__curbrk, __ATOMIC_RELAXED));
#else
    return reinterpret_cast<uintptr_t>(sbrk(0));
#endif
  }
  static bool heap_holds(uintptr_t address) {
    return heap_begin_ <= address && address < program_break();
  }
  static Range find_own_stack();
  static bool own_stack_holds(uintptr_t address);

  static const uintptr_t heap_begin_;
  static const Range first_stack_;  // empty if another thread loads this library
};

}  // namespace convoy::gpu
