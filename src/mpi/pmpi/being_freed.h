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
  // `innermost` is the thread's list of them.
  BeingFreed(BeingFreed*& innermost, Handle handle)
      : innermost_(innermost), handle_(handle), outer_(std::exchange(innermost, this)) {}
  ~BeingFreed() { innermost_ = outer_; }
  BeingFreed(const BeingFreed&) = delete;
  BeingFreed& operator=(const BeingFreed&) = delete;

  static BeingFreed* find(BeingFreed* found, Handle handle) {
    while (found != nullptr && found->handle_ != handle) found = found->outer_;
    return found;
  }

  std::unique_ptr<State> state;

 private:
  BeingFreed*& innermost_;
  Handle handle_;
  BeingFreed* outer_;
};

}  // namespace convoy::mpi
