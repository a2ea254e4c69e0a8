#pragma once

#include <mpi.h>

#include <optional>
#include <vector>

namespace convoy::mpi {

// This rank's neighbours in a communicator's topology, in the order of their blocks. At the edge of
// a grid, some are MPI_PROC_NULL.
struct Neighbours {
  std::vector<int> sources;
  std::vector<int> destinations;
  int topology = MPI_UNDEFINED;
  bool repeats_a_source = false;
};

// Nothing if the communicator has no topology.
std::optional<Neighbours> find_neighbours(MPI_Comm comm);

}  // namespace convoy::mpi
