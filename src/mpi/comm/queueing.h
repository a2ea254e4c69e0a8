#pragma once

#include "bootstrap/bootstrap.h"
#include "engine/enqueue/enqueuer.h"
#include "mpi/pmpi/form.h"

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
  const std::shared_ptr<engine::Enqueuer>& enqueuer() const { return enqueuer_; }
  // An empty one. Blocking collectives reuse their storage.
  std::shared_ptr<engine::QueuedCall> new_collective(Form form);
  // For a blocking collective that is not queued, for this reason. It may then use buffers on the
  // host too.
  void await_stream(Reason reason, const std::shared_ptr<const engine::Options>& options,
                    Waiter& waiter);
  // For a persistent collective that goes as messages, since those may be started in any order.
  uint32_t new_tag() { return gpu::QueuedMessage::kFirstOwnTag + 1 + tags_++ % INT32_MAX; }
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
  Reason connect(const Bootstrap& ranks, bool with_messages, const std::string& name);

  gpu::ProgramStream stream_ = gpu::ProgramStream::none();  // or a named one
  Reason obstacle_ = Reason::none;
  gpu::Device* connected_ = nullptr;  // or tried
  Reason connection_failure_ = Reason::none;
  std::shared_ptr<engine::Enqueuer> enqueuer_;
  std::shared_ptr<engine::Enqueuer> before_messages_;  // for the graphs of that time
  std::shared_ptr<engine::QueuedCall> blocking_;
  uint32_t tags_ = 0;
};

}  // namespace convoy::mpi
