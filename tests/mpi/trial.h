#pragma once

#include "coll/collective.h"
#include "tests/mpi/harness.h"
#include "tests/mpi/shape.h"

namespace test {

using convoy::coll::Collective;

std::vector<Collective> all_collectives();

// One collective call on ints, whose whole result is worked out without MPI.
struct Trial {
  // The same on all ranks.
  Collective collective = Collective::allreduce;
  MPI_Comm comm = MPI_COMM_WORLD;
  int ints = kLarge;  // in each block; uneven blocks have up to twice that, or none
  int unit = 1;       // divides the ints of every block
  int root = 0;
  bool in_place = false;
  MPI_Op op = MPI_SUM;  // or MPI_MAX or MPI_BXOR
  uint64_t seed = 1;

  // Each rank's own. Reductions ignore the shapes, and MPI_Alltoallw varies them by block.
  Memory input = usual_memory();
  Memory output = usual_memory();
  const Shape* send_shape = &shapes()[0];
  const Shape* receive_shape = &shapes()[0];

  // For a call that may reach the MPI underneath: steps round its own faults (docs/limits.md).
  void avoid_faults_of_mpi();

  // Makes the call, and checks both buffers with their gaps and guards.
  void run() const;
  std::string describe() const;
};

}  // namespace test
