#pragma once

#include <functional>
#include <vector>

#include "coll/problem.h"

namespace convoy::coll {

// A collective call as all ranks together make it.
struct Scenario {
  Collective collective = Collective::allreduce;
  int ranks = 1;
  int root = 0;
  // The bytes that go from one rank to another. Where a block belongs to one rank (as in a gather
  // or reduce-scatter), both arguments are that rank; where there is one vector, both are 0.
  std::function<uint64_t(int from, int to)> bytes;
  std::function<bool(int rank)> in_place = [](int) { return false; };
  Pipeline pipeline;
  std::shared_ptr<const Cluster> cluster;  // one node, if null
};

// One rank's view of a scenario that has a cluster, with the largest of its own blocks and sides.
Problem problem_of(const Scenario& scenario, int rank);
// Each rank's view.
std::vector<Problem> problems_of(Scenario scenario);

}  // namespace convoy::coll
