// Finds out where the ranks of a communicator are.
#pragma once

#include "coll/cluster.h"
#include "gpu/wiring.h"
#include "mpi/pmpi/out_of_band.h"

namespace convoy::mpi {

// What each rank tells the others at arming.
struct PeerInfo {
  int world_rank;  // its rank in MPI_COMM_WORLD
  int node;        // the least such rank on its node
  int port;
  gpu::BusId gpu;
};

// Collective. One rank of each node arranges its members, since ranks may see different GPUs.
coll::Cluster agree_on_cluster(const OutOfBand& ranks, const std::vector<PeerInfo>& peers);

}  // namespace convoy::mpi
