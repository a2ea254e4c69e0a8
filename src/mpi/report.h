#pragma once

#include <chrono>

#include "engine/outcome.h"
#include "mpi/function.h"

namespace convoy::mpi {

// Whether calls are being counted.
inline bool reporting = false;

// One call, for the report and convoy_last_route().
class Record {
 public:
  explicit Record(Function function) : function_(function) { restart(); }

  void restart() {
    if (reporting) start_ = std::chrono::steady_clock::now();
  }
  void close(const engine::Outcome& outcome, uint64_t bytes) const;

 private:
  Function function_;
  std::chrono::steady_clock::time_point start_;
};

// Collective: rank 0 prints what all ranks have counted.
void finish_report(MPI_Comm comm);

}  // namespace convoy::mpi
