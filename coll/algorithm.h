#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "coll/problem.h"
#include "coll/schedule.h"

namespace convoy::coll {

enum class Algorithm : uint8_t {
  bcube,
  ring,
  onestep,
  tree,
  spread,
  pairwise,
  scan,
  hierarchical,
  direct,
  push,
  twoshot,
  butterfly,
  // These have no schedule, and leave the call to the MPI underneath or to a vendor's library.
  mpi,
  nccl,
  rccl,
  oneccl,
};
constexpr int kAlgorithms = 16;

constexpr bool is_library(Algorithm algorithm) { return algorithm > Algorithm::mpi; }
// Whether a round writes each slot once, and only its owner reads it. Packets can carry such data.
constexpr bool only_pushes(Algorithm algorithm) {
  return algorithm == Algorithm::push || algorithm == Algorithm::twoshot;
}

const char* name(Algorithm algorithm);

// An algorithm with its numbers, such as bcube(2x4) or tree(2).
struct Choice {
  static constexpr size_t kMaxNumbers = 16;

  Algorithm algorithm = Algorithm::bcube;
  std::array<int, kMaxNumbers> numbers{};
  int count = 0;
  bool is_built_in = false;  // no user has asked for it

  int number_or(int fallback) const { return count > 0 ? numbers[0] : fallback; }
  bool operator==(const Choice& other) const {
    return algorithm == other.algorithm && numbers == other.numbers;
  }
};

// Reads a choice as written above, or throws an Error.
Choice parse_choice(const std::string& words);
std::string describe(const Choice& choice);

bool serves(Algorithm algorithm, Collective collective);
bool serves(const Choice& choice, Collective collective, int ranks, Shape shape);

// Whether the other ranks may work on this rank's buffers, as `direct` has them do.
bool can_work_directly(const Problem& problem);

// Whether each piece that combines anything combines all that its result needs.
bool combines_at_once(const Choice& choice, const Cluster& cluster);

// Whether ranks that have no data of their own take part.
bool relays(const Choice& choice);

// What lets every algorithm that serves several nodes run on these, but for the all-to-alls that
// relay. The second says whether a lane suits those.
uint64_t least_lane_bytes(const Cluster& cluster);
bool fits(const Choice& choice, Collective collective, const Cluster& cluster, uint64_t lane_bytes);

// Writes this rank's schedule. The choice must serve the problem.
void plan(const Problem& problem, const Choice& choice, Schedule& schedule);

}  // namespace convoy::coll
