#pragma once

#include <vector>

#include "coll/problem.h"
#include "gpu/kernel.h"
#include "gpu/place.h"

namespace convoy::engine {

// One rank's part in a collective call.
struct Task {
  coll::Problem problem;  // the engine fills in what depends on the other ranks
  gpu::Kernel kernel = gpu::Kernel::copy_u8;
  std::vector<gpu::Operand> input;  // where each of the problem's blocks starts
  std::vector<gpu::Operand> output;
  gpu::Place place;
  uint64_t bytes = 0;       // the size of the call, as far as this rank knows it
  bool obligatory = false;  // MPI cannot have the call, whatever the vote shows
  bool ordered = false;     // after the default stream already
};

}  // namespace convoy::engine
