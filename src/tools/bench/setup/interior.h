#pragma once

#include "tools/bench/setup/buffer.h"

namespace convoy::bench {

// Stands for a solver's update of the cells that need no halo: some sweeps of a 7-point stencil. On
// a GPU it is one kernel with a thread for each cell, in a stream that MPI calls do not follow.
class Interior {
 public:
  // Throws if the memory or the kernel is refused.
  Interior(int side, Memory memory, gpu::Device* device);

  // On the host, this does all the work.
  void start();
  void finish();

 private:
  uint64_t cells_;
  std::array<ptrdiff_t, 3> strides_;
  std::vector<double> on_host_;
  std::unique_ptr<gpu::Region> on_gpu_;
  gpu::QueueLease queue_;
  gpu::CombineBatch batch_{};
};

}  // namespace convoy::bench
