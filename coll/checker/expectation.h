// What MPI defines for each collective, stated without reference to any algorithm.
#pragma once

#include <optional>
#include <vector>

#include "coll/problem.h"

namespace convoy::coll {

// The address of each block in a rank's memory. In place, inputs and outputs overlap as in MPI.
struct Placement {
  std::vector<uint64_t> input;
  std::vector<uint64_t> output;
};

Placement place_blocks(const Problem& problem);

// An output block combines the inputs of a range of ranks, from `origin` bytes into those inputs.
struct Expectation {
  int first_rank;
  int end_rank;
  uint64_t origin;
};

// Nothing if the call must leave the block alone.
std::optional<Expectation> expect(const std::vector<Problem>& problems, int rank, int block);

}  // namespace convoy::coll
