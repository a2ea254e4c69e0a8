#pragma once

#include <mpi.h>

#include "transport/network/network.h"

namespace convoy::mpi {

// Point-to-point calls on a duplicate of MPI_COMM_WORLD. Only a GPU-aware MPI may get device
// memory.
std::unique_ptr<transport::Network> network_over(MPI_Comm own);

}  // namespace convoy::mpi
