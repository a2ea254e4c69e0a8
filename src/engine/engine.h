#pragma once

#include "engine/run/device_executor.h"
#include "engine/run/host_executor.h"

namespace convoy::engine {

// Takes the calls of one armed communicator or persistent request, one at a time: the ranks agree
// on a plan, and an executor runs it. Once it has thrown an Error on one rank, it does so on all.
class Engine {
 public:
  explicit Engine(transport::Team& team);

  // The task must last until the call is done.
  void start(Task& task);
  // Never waits. Returns whether anything happened.
  bool advance();
  bool done() const { return agreement_.done() && running_ == nullptr; }
  bool is_behind_program_stream();
  // If the route is not the engine's, or it names a library, no data has moved, and the call is the
  // caller's to make.
  const Outcome& outcome() const { return agreement_.terms().outcome; }

  const Outcome& run(Task& task, Waiter& waiter);

  // For a failure outside the engine, which leaves this rank unable to take part.
  void abandon(Waiter& waiter);

 private:
  transport::Team& team_;
  Agreement agreement_;
  HostExecutor host_executor_;
  DeviceExecutor device_executor_;
  Task* task_ = nullptr;
  Executor* running_ = nullptr;
};

}  // namespace convoy::engine
