#pragma once

#include <chrono>
#include <memory>

#include "engine/call/outcome.h"
#include "mpi/pmpi/function.h"
#include "mpi/pmpi/identity.h"

namespace convoy::mpi {

// One call, for the report, the log, a profiler, and convoy_last_route().
class Record {
 public:
  // Returns whether any of the first three wants the calls.
  static bool start_observing(bool for_the_report);
  static void stop_observing();

  explicit Record(const Site& site);
  // For each start of a persistent request.
  void restart();
  void note_not_queued(engine::Reason why) { not_queued_ = why; }
  void close(engine::Outcome outcome, uint64_t bytes) const;

 private:
  class Range;

  Function function_;
  engine::Reason not_queued_ = engine::Reason::none;
  std::shared_ptr<const Identity> identity_;  // null without a communicator
  std::chrono::steady_clock::time_point start_;
  std::shared_ptr<Range> range_;  // ends with its last copy, if an error keeps it from closing
};

}  // namespace convoy::mpi
