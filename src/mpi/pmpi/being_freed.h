#pragma once

#include <memory>
#include <utility>

namespace convoy::mpi {

// A handle that this thread is freeing. The destructors of the program's attributes may still use
// it, though Convoy's own attribute is gone, and nothing would remove a new one. So what Convoy
// learns about the handle meanwhile is kept here.
template <class Handle, class State>
class BeingFreed {
 public:
  explicit BeingFreed(Handle handle) : handle_(handle), outer_(std::exchange(innermost_, this)) {}
  ~BeingFreed() { innermost_ = outer_; }
  BeingFreed(const BeingFreed&) = delete;
  BeingFreed& operator=(const BeingFreed&) = delete;

  static BeingFreed* find(Handle handle) {
    BeingFreed* found = innermost_;
    while (found != nullptr && found->handle_ != handle) found = found->outer_;
    return found;
  }

  std::unique_ptr<State> state;

 private:
  static inline thread_local BeingFreed* innermost_ = nullptr;

  Handle handle_;
  BeingFreed* outer_;
};

}  // namespace convoy::mpi
