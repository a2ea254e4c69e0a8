// Warns of a call that waits for long, and ends it at the time-out.
#pragma once

#include <memory>
#include <optional>

#include "base/waiter.h"
#include "mpi/function.h"
#include "mpi/roll_call.h"

namespace convoy::mpi {

class Communicator;

// One call's waiting.
class Vigil {
 public:
  Vigil(Function function, Communicator& comm);

  // Throws an Error at the time-out.
  void look(std::chrono::duration<double> stalled);
  // The thread waits for it no longer.
  void rest() { entry_.reset(); }

 private:
  Waiting waiting_;
  int timeout_;
  std::optional<RollCall::Entry> entry_;
  double stalled_ = 0;
  bool warned_ = false;
};

// For the waits of a blocking call. It costs nothing until one has stalled.
class CallWatch final : public Watch {
 public:
  CallWatch(Function function, Communicator& comm) : function_(function), comm_(comm) {}
  void look(std::chrono::duration<double> stalled) override;

 private:
  Function function_;
  Communicator& comm_;
  std::unique_ptr<Vigil> vigil_;
};

// For MPI_Finalize, which may wait for as long as it likes, and only tells others where it is.
class FinalWatch final : public Watch {
 public:
  void look(std::chrono::duration<double> stalled) override;

 private:
  std::optional<RollCall::Entry> entry_;
};

}  // namespace convoy::mpi
