#pragma once

#include "base/progress_thread.h"
#include "base/stopwatch.h"
#include "gpu/launch/enqueued_kernel.h"
#include "transport/team.h"

namespace convoy::engine {

// Ends a communicator's queued kernels after a time-out, or once a peer has failed or died. The
// progress thread does that, since the program may be waiting in the driver, and replays a graph
// without Convoy.
class Watchdog {
 public:
  // Only this may ask the team about failures from now on. The `name` is the communicator's.
  Watchdog(transport::Team& team, gpu::EnqueuedKernel& kernel, std::string name);

  void set_timeout(int seconds) { timeout_ = seconds; }
  // Throws the first failure on any rank.
  void check();
  // For a failure that this rank has met: in a call that throws it, or else in the background.
  void give_up(const std::string& cause);
  void fail_now(const std::string& cause);

 private:
  void look();
  void look_for_misuse();
  int rank_of(unsigned member) const;
  std::string describe(const gpu::QueuedMessage& message) const;
  std::string who_is_missing() const;
  void abort_and_tell(const std::string& cause);
  void abort(const std::string& cause);

  transport::Team& team_;
  gpu::EnqueuedKernel& kernel_;
  const std::string name_;
  std::atomic<int> timeout_ = 0;

  std::mutex mutex_;
  std::string failure_;
  bool is_truncation_ = false;
  uint64_t stall_ = 0;
  std::optional<gpu::QueuedMessage> awaited_;
  Stopwatch stalled_;
  bool has_warned_ = false;
  Timer timer_;  // last, since it uses the rest
};

}  // namespace convoy::engine
