// The vote that opens every call on an armed communicator. All ranks count the same ballots, and so
// reach the same decision.
#pragma once

#include <vector>

#include "engine/outcome.h"
#include "engine/task.h"

namespace convoy::engine {

// Which processor would do this rank's work.
enum class Stance : uint8_t {
  idle,   // none: it has no data
  host,   // the CPU
  gpu,    // the GPU that holds all its data
  relay,  // the CPU, with copies to and from a GPU
};

struct Ballot {
  uint64_t bytes = 0;
  uint64_t largest_block = 0;
  uint64_t device_scratch = 0;
  uint64_t signature = 0;   // equal on all ranks, if the program is correct
  uint64_t balance = 0;     // adds up to 0, if each block is received at the size it is sent
  uint32_t generation = 0;  // rises whenever the rank's device scratch changes
  Stance stance = Stance::idle;
  Reason trouble = Reason::none;  // why the rank relays, or has no device scratch
};

// Fills in what follows from the task alone.
Ballot ballot_for(const Task& task);

struct Policy {
  uint64_t threshold = 0;
  bool host = false;
  bool obligatory = false;  // only a faulty call is declined
};

struct Decision {
  bool engine = false;
  coll::Link link = coll::Link::host;  // for gpu, provided that IPC works
  Reason reason = Reason::none;
  int troubled_rank = -1;  // the first whose trouble is the reason
  uint64_t bytes = 0;
  uint64_t largest_block = 0;
  uint64_t device_scratch = 0;  // the least of any rank that has data
  uint64_t generation = 0;
};

Decision count_ballots(const std::vector<Ballot>& ballots, const Policy& policy);

}  // namespace convoy::engine
