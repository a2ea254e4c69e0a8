#pragma once

#include "bootstrap/bootstrap.h"
#include "engine/enqueue/enqueuer.h"

namespace convoy::mpi {

// A communicator's state for convoy_enqueue. What it has set up stays until the end or a change of
// GPU, since graphs may be replayed after the key is turned off.
class Queueing {
 public:
  // Collective, whenever the options change and have the key. The `name` is the communicator's.
  void configure(const Bootstrap& ranks, const engine::Options& options, const std::string& name);
  // In its place, where the ranks cannot be asked.
  void rule_out(Reason obstacle, const engine::Options& options);

  // Why no call is queued, which is the same on all ranks.
  Reason obstacle() const { return obstacle_; }
  // Without one.
  engine::Enqueuer& enqueuer() const { return *enqueuer_; }
  // For a call that is not queued, for this reason. It may then use buffers on the host too.
  void await_stream(Reason reason, Waiter& waiter);
  // Throws if a queued call has failed.
  void check() const {
    if (enqueuer_) enqueuer_->check();
  }

  // As those of the Enqueuer.
  void close(Waiter& waiter);
  void drain(Waiter& waiter);

 private:
  // Returns what keeps this rank from queueing.
  Reason find_stream(const engine::Options& options);
  Reason connect(const Bootstrap& ranks, const std::string& name);

  gpu::ProgramStream stream_ = gpu::ProgramStream::none();  // or a named one
  Reason obstacle_ = Reason::none;
  gpu::Device* connected_ = nullptr;  // or tried
  Reason connection_failure_ = Reason::none;
  std::unique_ptr<engine::Enqueuer> enqueuer_;
};

}  // namespace convoy::mpi
