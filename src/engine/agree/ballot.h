// The vote that opens every call on an armed communicator. All ranks count the same ballots, and so
// reach the same decision.
#pragma once

#include <vector>

#include "engine/call/outcome.h"
#include "engine/call/task.h"

namespace convoy::engine {

// Which processor would do this rank's work.
enum class Processor : uint8_t {
  idle,   // none: it has no data
  host,   // the CPU
  gpu,    // the GPU that holds all its data
  relay,  // the CPU, with copies to and from a GPU
};

// Some ranks' ballots together, or just one. The order in which they are included makes no
// difference. It shares one cache line with the number of its exchange, since a vote's time is that
// of fetching lines.
struct Tally {
  Tally()
      : troubled_rank((1 << 29) - 1),
        has_small_inbox(false),
        may_keep(false),
        arguments_differ(false),
        needs_connecting(false),
        pad_needs_connecting(false),
        all_exposed(false),
        any_idle(false),
        any_host(false),
        any_device(false) {}
  // For a later vote on the same call, which only asks whether anything has gone wrong.
  static Tally of_trouble(Reason trouble, int rank);
  // Completes one rank's ballot.
  void sign(Processor processor, int rank, int member);
  void include(const Tally& other);
  // Whether all ranks have their data on GPUs that are ready to run it in one kernel.
  bool is_plain() const;

  uint64_t bytes = 0;
  uint64_t largest_block = 0;
  uint32_t device_scratch = 0;  // the least of any rank that has data
  uint32_t shared_scratch = 0;  // and of any at all
  uint32_t argument_hash = 0;   // equal on all ranks, if the program is correct
  uint32_t balance = 0;         // adds up to 0, if each block is received at the size it is sent
  uint32_t generation = 0;      // rises whenever a rank changes its GPU
  uint32_t epoch = 0;           // the highest of the node's signal pads
  uint32_t last_time = 0;  // the longest, in nanoseconds, of the call before, if that was timed
  uint32_t members = 0;    // a bit for each of the node's that has data, if they are few
  int troubled_rank : 30;  // the first, but for those that are only short of scratch
  bool has_small_inbox : 1;
  bool may_keep : 1;              // a persistent request's memory, until its next start
  Reason trouble = Reason::none;  // why that one relays, or has no device scratch
  Reason ccl_obstacle = Reason::none;
  Reason flags_obstacle = Reason::none;
  bool arguments_differ : 1;
  bool needs_connecting : 1;  // some device scratch is not where the others know it to be
  bool pad_needs_connecting : 1;
  bool all_exposed : 1;  // the ranks can reach each other's buffers
  bool any_idle : 1;
  bool any_host : 1;
  bool any_device : 1;
};
static_assert(sizeof(Tally) + sizeof(uint64_t) <= kCacheLine);

// Fills in what follows from the task alone.
Tally ballot_for(const Task& task);

struct Policy {
  uint64_t threshold = 0;
  bool host = false;
  bool obligatory = false;  // only a faulty call is declined
};

struct Decision {
  bool engine = false;
  coll::Link link = coll::Link::host;  // for gpu, provided that IPC works
  Reason reason = Reason::none;
};

Decision decide(const Tally& all, const Policy& policy);

}  // namespace convoy::engine
