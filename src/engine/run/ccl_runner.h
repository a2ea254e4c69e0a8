#pragma once

#include "base/mapping.h"
#include "engine/call/outcome.h"
#include "engine/call/task.h"
#include "gpu/ccl/communicator.h"

namespace convoy::engine {

// Runs one communicator's calls through a vendor's library.
class CclRunner {
 public:
  // Why such a library cannot run this rank's part, if so.
  static Reason obstacle(const Task& task, gpu::ccl::Kind kind);

  // The device is null for host memory. Throws an Error if it lacks room.
  CclRunner(gpu::Device* device, bool urgent);

  gpu::Device* device() const { return device_; }
  // Must be made before run(), on all ranks together.
  std::optional<gpu::ccl::Communicator> communicator;

  // Returns when the result is complete. `check_peers` throws if another rank has failed.
  void run(const Task& task, Waiter& waiter, FunctionRef<void()> check_peers);
  // After a failure: returns when nothing touches the program's buffers any more.
  void abort(Waiter& waiter);

 private:
  class Run;

  gpu::Device* device_;
  gpu::QueueLease queue_;
  // Where halves are widened and results scaled: one of these two.
  std::shared_ptr<gpu::Region> device_room_;
  std::optional<Mapping> host_room_;
};

}  // namespace convoy::engine
