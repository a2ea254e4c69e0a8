#pragma once

#include "engine/enqueue/bounce.h"
#include "engine/enqueue/kept_layouts.h"
#include "engine/enqueue/own_scratch.h"
#include "engine/enqueue/pending_messages.h"
#include "engine/enqueue/queue_proxy.h"

namespace convoy::engine {

// Turns a communicator's queued calls into launches. Every launch also serves all the pending
// messages. It holds what kernels read until they have run.
class Launcher {
 public:
  using Target = gpu::EnqueuedKernel::Target;

  Launcher(transport::Team& team, gpu::Device& device, const OwnScratch& scratch);
  // False if there is no pinned memory.
  bool works() const { return kernel_.works() && (!proxy_ || proxy_->works()); }

  gpu::EnqueuedKernel& kernel() { return kernel_; }
  // Null if there is one node.
  const std::shared_ptr<QueueProxy>& proxy() const { return proxy_; }
  // Only if the scratch has a mailbox.
  PendingMessages& messages() { return *messages_; }
  // For all that follows, until the next. The waiter lasts as long.
  void aim(Target target, Waiter& waiter) {
    target_ = target;
    waiter_ = &waiter;
  }
  // Counts the launches of convoy_run, captured ones too.
  uint64_t launches() const { return launches_; }

  // These two may throw CannotCapture, and then nothing has happened.
  void add_messages(const QueuedCall& call);
  bool needs_bounce(const Task& task) { return is_any(sides_to_bounce(task)); }

  // The oldest collective that has been started, to its end. Returns whether other kernels follow
  // the last launch.
  bool complete(const QueuedCall& call);
  // The same, for a task whose data is not all on the device. It calls `await_stream` often.
  void complete_through_host(const QueuedCall& call, FunctionRef<void()> await_stream);
  // Lets a collective go on for as long as the awaited messages take. It needs no bounce.
  void share_launch(QueuedCall& call, size_t position);
  void complete_awaited_messages();
  void copy_to_bounce(uint64_t place, const gpu::Operand& data, uint64_t bytes);
  // Once the wait for a call has been queued.
  void retire(const QueuedCall& call) { layouts_.keep(call.layouts); }

 private:
  static bool is_any(Bounce::Sides sides) { return sides.input || sides.output; }
  Bounce::Sides sides_to_bounce(const Task& task);
  gpu::RunParameters write(const Plan& plan, const Task& task);
  void launch(gpu::RunParameters parameters, bool needs_mailbox);
  void launch_copies();

  gpu::Device& device_;
  const OwnScratch& scratch_;
  int member_;
  gpu::EnqueuedKernel kernel_;
  KeptLayouts layouts_{device_, kernel_};
  std::shared_ptr<QueueProxy> proxy_;
  std::optional<PendingMessages> messages_;
  KernelMemory memory_;
  DevicePlanWriter writer_;
  std::vector<char> with_schedule_;  // the device plan, for a proxy
  Bounce bounce_;
  gpu::Batcher batcher_{device_};
  gpu::Work work_;
  std::vector<gpu::MoveEnd> ends_;
  Target target_{};
  Waiter* waiter_ = nullptr;
  uint64_t launches_ = 0;
};

}  // namespace convoy::engine
