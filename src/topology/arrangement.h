#pragma once

#include "coll/cluster.h"
#include "topology/machine.h"

namespace convoy::topology {

// What the links of a node mean for the ranks on it.
struct Arrangement {
  coll::Shape shape = coll::Shape::mesh;
  std::vector<int> order;    // of the ranks, as indices into the list that was given
  std::vector<int> radices;  // for a tree
  coll::Rings rings{};
};

// Takes each rank's GPU. The order of the GPUs does not depend on that of the ranks. If any is
// unknown, the ranks stay as they are, as a mesh.
Arrangement arrange(const Machine& machine, const std::vector<BusId>& gpus);

}  // namespace convoy::topology
