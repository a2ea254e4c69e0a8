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
  // From MPI_Init on, if any of the first three wants the calls.
  static inline bool observed = false;
  static void start_observing(bool for_the_report);

  explicit Record(const Site& site) : function_(site.function) {
    if (observed) open(site);
  }
  // For each start of a persistent request.
  void restart();
  void close(const engine::Outcome& outcome, uint64_t bytes) const;

 private:
  class Range;
  void open(const Site& site);

  Function function_;
  std::shared_ptr<const Identity> identity_;  // null without a communicator
  std::chrono::steady_clock::time_point start_;
  std::shared_ptr<Range> range_;  // ends with its last copy, if an error keeps it from closing
};

}  // namespace convoy::mpi
