// Warns of a call that waits for long, and ends it at the time-out.
#pragma once

#include <memory>
#include <optional>

#include "mpi/pmpi/function.h"
#include "mpi/world/world.h"

namespace convoy::mpi {

class Communicator;

// What a call tells of itself if it stalls. Without a communicator, it waits only for this
// process's own GPU.
struct WaitingCall {
  WaitingCall(Function called, Communicator* comm);
  // For a wait that involves no collective. Only the time-out is the communicator's.
  static WaitingCall for_own_gpu(Function called, const Communicator* comm);

  Waiting waiting;
  int timeout;
};

// In seconds. A shorter wait is not worth a look.
constexpr double kStall = 0.05;

// One call's waiting.
class StallTimer {
 public:
  explicit StallTimer(WaitingCall call)
      : waiting_(std::move(call.waiting)), timeout_(call.timeout) {}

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
class CallWaiter final : public MpiWaiter {
 public:
  explicit CallWaiter(Function function, Communicator* comm = nullptr)
      : function_(function), comm_(comm) {}
  // As that of WaitingCall.
  static CallWaiter for_own_gpu(Function function, const Communicator* comm) {
    return {function, WaitingCall::for_own_gpu(function, comm).timeout};
  }
  // For a wait that has no communicator.
  CallWaiter(Function function, int timeout) : function_(function), timeout_(timeout) {}

 private:
  void look(const Stall& stall) override;

  Function function_;
  Communicator* comm_ = nullptr;
  std::optional<int> timeout_;
  std::unique_ptr<StallTimer> timer_;
};

}  // namespace convoy::mpi
