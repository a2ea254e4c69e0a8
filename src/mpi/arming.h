// Sets up an engine among the ranks of a communicator.
#pragma once

#include <mpi.h>

#include "engine/worklist.h"
#include "mpi/call.h"

namespace convoy::mpi {

struct Arming {
  std::shared_ptr<engine::Worklist> worklist;
  engine::Reason obstacle = engine::Reason::not_armed;  // why there is none
};

// Collective, and all ranks get the same answer. No rank takes more scratch than `most_scratch`,
// or than the least that works.
Arming arm(MPI_Comm comm, const Membership& membership, uint64_t most_scratch);

}  // namespace convoy::mpi
