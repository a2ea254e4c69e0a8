#pragma once

#include "base/mapping.h"
#include "gpu/device.h"

namespace convoy::mpi {

// Host memory that MPI gets in place of a window's device memory, where Convoy has no way of its
// own between the ranks. It is the public copy of MPI's separate memory model. A second copy shows
// which bytes each side has changed.
class Shadow {
 public:
  Shadow(gpu::Device& device, char* memory, uint64_t bytes);

  char* address() const { return public_.address() + skew_; }
  // Shows the other ranks what the program has written in that part, once its stream allows.
  void publish(uint64_t start, uint64_t bytes, Waiter& waiter);
  // Shows the program what they have written.
  void collect(Waiter& waiter);

 private:
  gpu::Device& device_;
  char* memory_;
  uint64_t bytes_;
  uint64_t skew_;  // that gives it the same alignment
  Mapping public_;
  Mapping agreed_;  // what both had when they were last made alike
};

}  // namespace convoy::mpi
