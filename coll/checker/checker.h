// Proves schedules right by running all ranks' symbolically, under the rules in coll/schedule.h.
#pragma once

#include <string>
#include <vector>

#include "coll/problem.h"
#include "coll/schedule.h"

namespace convoy::coll {

struct Proof {
  // Empty if all of this holds, in every order that the rules allow:
  //   - every rank finishes, and nobody touches its scratch afterwards;
  //   - no two accesses race, none leaves its block or lane, and no input is written;
  //   - each output byte holds exactly the contributions that MPI defines;
  //   - every message is received as it was sent, and nothing else crosses between nodes;
  //   - in an allreduce, all ranks hold the same bits.
  std::string flaw;

  int depth = 0;                    // steps in sequence within one round
  std::vector<uint64_t> sent;       // by each rank, to other ranks
  std::vector<uint64_t> received;   // by each rank, from other ranks
  std::vector<uint64_t> node_sent;  // by each node, to other nodes
};

Proof check(const std::vector<Problem>& problems, const std::vector<Schedule>& schedules);

}  // namespace convoy::coll
