#pragma once

#include "engine/enqueue/enqueuer.h"
#include "mpi/pmpi/out_of_band.h"

namespace convoy::mpi {

// A communicator's state for convoy_enqueue. What it has set up stays until the end or a change of
// GPU, since graphs may be replayed after the key is turned off.
class Queueing {
 public:
  // Collective, whenever the options change and have the key. The `name` is the communicator's.
  void configure(const OutOfBand& ranks, const engine::Options& options, const std::string& name);
  // In its place, where the ranks cannot be asked.
  void rule_out(engine::Reason obstacle, const engine::Options& options);

  // Why no call is queued, which is the same on all ranks.
  engine::Reason obstacle() const { return obstacle_; }
  // Without one.
  engine::Enqueuer& enqueuer() const { return *enqueuer_; }
  // For a call that is not queued, for this reason. It may then use buffers on the host too.
  void await_stream(engine::Reason reason, Waiter& waiter);
  // Throws if a queued call has failed.
  void check() const {
    if (enqueuer_) enqueuer_->check();
  }

  // As those of the Enqueuer.
  void close(Waiter& waiter);
  void drain(Waiter& waiter);

 private:
  // Returns what keeps this rank from queueing.
  engine::Reason find_stream(const engine::Options& options);
  engine::Reason link(const OutOfBand& ranks, const std::string& name);

  gpu::ProgramStream stream_ = gpu::ProgramStream::none();  // or a named one
  engine::Reason obstacle_ = engine::Reason::none;
  gpu::Device* linked_ = nullptr;  // or tried
  engine::Reason link_failure_ = engine::Reason::none;
  std::unique_ptr<engine::Enqueuer> enqueuer_;
};

}  // namespace convoy::mpi
