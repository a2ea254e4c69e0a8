#pragma once

#include <memory>

#include "coll/collective.h"
#include "tests/mpi/forms.h"
#include "tests/mpi/shape.h"

namespace test {

using convoy::coll::Collective;

std::vector<Collective> all_collectives();

// A user-defined op that adds ints.
MPI_Op users_sum();

// One collective call on ints, whose whole result is worked out without MPI.
struct Trial {
  // The same on all ranks.
  Collective collective = Collective::allreduce;
  MPI_Comm comm = MPI_COMM_WORLD;
  int ints = kLarge;  // in each block; uneven blocks have up to twice that, or none
  int unit = 1;       // divides the ints of every block
  int root = 0;
  bool in_place = false;
  MPI_Op op = MPI_SUM;  // or MPI_MAX, MPI_BXOR or users_sum()
  uint64_t seed = 1;
  Variant variant{};  // its width may differ between ranks

  // Each rank's own. Reductions ignore the shapes, and MPI_Alltoallw varies them by block.
  Memory input = usual_memory();
  Memory output = usual_memory();
  const Shape* send_shape = &shapes()[0];
  const Shape* receive_shape = &shapes()[0];

  // For a call that may reach the MPI underneath: steps round its own faults (docs/limits.md).
  void avoid_faults_of_mpi();

  // Makes the call, and checks both buffers with their gaps and guards. A persistent one runs
  // twice.
  void run() const;
  std::string describe() const;
  // For EXPECT_ENGINE.
  std::string excuse() const;
};

// A trial in its parts.
class Pending {
 public:
  explicit Pending(const Trial& trial);
  Pending(Pending&&) noexcept;
  ~Pending();

  // Returns the request, or a null one. If it is persistent, this may be repeated, with new data.
  MPI_Request start();
  // Once the request is complete.
  void check();

 private:
  class Run;
  std::unique_ptr<Run> run_;
};

}  // namespace test
