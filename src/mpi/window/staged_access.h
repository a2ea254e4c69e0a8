// Stages the origin buffers of one-sided calls that go to MPI. MPI has their mirrors until the
// window is synchronised, or their request is complete, and only then does a result go to the GPU.
#pragma once

#include <atomic>

#include "mpi/pmpi/generic_call.h"

namespace convoy::mpi {

struct StagedAccesses {
  static bool are_pending() { return count.load(std::memory_order_relaxed) != 0; }

  // These two have MPI make the call.
  static int access(GenericCall& call);
  static int synchronise(const GenericCall& call);

  static std::atomic<size_t> count;
};

}  // namespace convoy::mpi
