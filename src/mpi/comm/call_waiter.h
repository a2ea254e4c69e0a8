// Warns of a call that waits for long, and ends it at the time-out.
#pragma once

#include <memory>
#include <optional>

#include "base/waiter.h"
#include "mpi/diagnostics/stall_probe.h"
#include "mpi/pmpi/function.h"

namespace convoy::mpi {

class Communicator;

// What a call tells of itself if it stalls. Without a communicator, it waits only for this
// process's own GPU.
struct Watched {
  Watched(Function called, Communicator* comm);

  Waiting waiting;
  int timeout;
};

// In seconds. A shorter wait is not worth a look.
constexpr double kStall = 0.05;

// One call's waiting.
class StallTimer {
 public:
  explicit StallTimer(Watched call) : waiting_(std::move(call.waiting)), timeout_(call.timeout) {}

  // Throws an Error at the time-out.
  void look(const Stall& stall);

 private:
  Waiting waiting_;
  int timeout_;
  std::optional<StallProbe::Entry> entry_;
  double stalled_ = 0;
  bool warned_ = false;
};

// For the waits of a blocking call. It costs nothing until one has stalled.
class CallWatch final : public Watch {
 public:
  explicit CallWatch(Function function, Communicator* comm = nullptr)
      : function_(function), comm_(comm) {}
  void look(const Stall& stall) override;

 private:
  Function function_;
  Communicator* comm_;
  std::unique_ptr<StallTimer> timer_;
};

// For MPI_Finalize, which may wait for as long as it likes, and only tells others where it is.
class FinalWatch final : public Watch {
 public:
  void look(const Stall& stall) override;

 private:
  std::optional<StallProbe::Entry> entry_;
};

}  // namespace convoy::mpi
