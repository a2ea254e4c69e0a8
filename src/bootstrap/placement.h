// Finds out where the ranks of a communicator are.
#pragma once

#include <memory>

#include "bootstrap/bootstrap.h"
#include "topology/machine.h"

namespace convoy {

// What each rank tells the others at arming.
struct PeerInfo {
  int world_rank;  // its rank in MPI_COMM_WORLD
  int node;        // the least such rank on its node
  int port;
  gpu::BusId gpu;
};

struct Placement {
  std::vector<PeerInfo> peers;
  topology::Fabric fabric;  // the fastest that all nodes have
  std::shared_ptr<const coll::Cluster> cluster;
};

// Collective.
Placement agree_on_placement(const Bootstrap& ranks, const PeerInfo& own);

}  // namespace convoy
