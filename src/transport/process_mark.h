#pragma once

#include <atomic>
#include <cstdint>

namespace convoy::transport {

// In shared memory, so that the others can tell if this process dies.
class ProcessMark {
 public:
  void enter();
  void leave() { pid_ = 0; }
  // It takes a system call. `own` is the caller's, as a pid means nothing in another namespace.
  bool has_died(const ProcessMark& own) const;

 private:
  std::atomic<int> pid_;  // 0 before it has come and after it has left
  uint64_t pid_namespace_;
};

}  // namespace convoy::transport
