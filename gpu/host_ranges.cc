#include "gpu/host_ranges.h"

#include <pthread.h>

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

__thread HostRanges HostRanges::of_this_thread_;

void HostRanges::find() {
  static const uintptr_t heap = start_of_heap();
  heap_begin_ = heap;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void* stack = nullptr;
  size_t bytes = 0;
  pthread_attr_getstack(&attributes, &stack, &bytes);
  pthread_attr_destroy(&attributes);
  stack_end_ = reinterpret_cast<uintptr_t>(stack) + bytes;
  // An unlimited stack is reported to reach down to the next mapping, and others may come between.
  stack_begin_ = stack_end_ - std::min<uint64_t>(bytes, 8 * kMiB);
}

}  // namespace convoy::gpu
