#pragma once

#include <ostream>

#include "coll/selection.h"
#include "topology/machine.h"

namespace convoy::info {

struct Question {
  coll::Collective collective = coll::Collective::allreduce;
  uint64_t bytes = 16 << 20;  // of a rank's larger buffer
  std::vector<int> nodes;     // how many ranks each has
  coll::Link link = coll::Link::gpu;
};

// Plans the call as the engine would on nodes like this machine, and runs nothing.
void explain(const Question& question, const topology::Machine& machine, std::ostream& out);

}  // namespace convoy::info
