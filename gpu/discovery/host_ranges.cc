#include "gpu/discovery/host_ranges.h"

#include <pthread.h>
#include <sys/syscall.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "base/numbers.h"

namespace convoy::gpu {
namespace {

uintptr_t start_of_heap() {
  // Field 47 in proc(5). Field 2, the program's name, may hold anything.
  std::string status;
  std::getline(std::ifstream("/proc/self/stat"), status, '\0');
  std::istringstream fields(status.substr(status.rfind(')') + 1));
  std::string skipped;
  for (int field = 3; field < 47; ++field) fields >> skipped;
  uintptr_t start = 0;
  return fields >> start && start != 0 ? start : UINTPTR_MAX;
}

}  // namespace

const uintptr_t HostRanges::heap_begin_ = start_of_heap();
// Only that stack lasts as long as the process.
const HostRanges::Range HostRanges::first_stack_ =
    syscall(SYS_gettid) == getpid() ? find_own_stack() : Range{};

HostRanges::Range HostRanges::find_own_stack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* stack = nullptr;
  size_t bytes = 0;
  pthread_attr_getstack(&attributes, &stack, &bytes);
  pthread_attr_destroy(&attributes);
  // An unlimited stack is reported to reach down to the next mapping, and others may come between.
  const uint64_t certain = std::min<uint64_t>(bytes, 8 * kMiB);
  return {reinterpret_cast<uintptr_t>(stack) + bytes - certain, certain};
}

bool HostRanges::own_stack_holds(uintptr_t address) {
  static thread_local const Range stack = find_own_stack();
  return stack.holds(address);
}

bool HostRanges::hold_both(const void* one, const void* other) {
  const auto first = reinterpret_cast<uintptr_t>(one);
  const auto second = reinterpret_cast<uintptr_t>(other);
  return (heap_holds(first) && heap_holds(second)) ||
         (first_stack_.holds(first) && first_stack_.holds(second)) ||
         (own_stack_holds(first) && own_stack_holds(second));
}

}  // namespace convoy::gpu
