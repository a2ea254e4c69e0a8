#pragma once

#include "engine/enqueue/launcher.h"

namespace convoy::engine {

// Puts the calls of one communicator into a stream of the program's, without a vote. A start only
// notes a call. A wait launches kernels that serve all started calls, and end when the awaited ones
// are over. Once it has thrown an Error other than CannotCapture, it does so on all ranks.
class Enqueuer {
 public:
  using Calls = coll::View<std::shared_ptr<QueuedCall>>;

  Enqueuer(std::unique_ptr<transport::Team> team, gpu::Device& device, bool with_messages);
  ~Enqueuer();
  Enqueuer(const Enqueuer&) = delete;
  Enqueuer& operator=(const Enqueuer&) = delete;

  // Collective. Returns why calls cannot be queued, or Reason::none. The `name` is the
  // communicator's.
  Reason connect(const std::string& name, Waiter& waiter);
  // Later calls go into this stream of the device's, and still come after the earlier ones.
  void configure(gpu::Handle stream, int timeout, Waiter& waiter);

  bool takes_messages() const { return scratch_.mailbox() != nullptr; }
  bool holds(const gpu::Place& place) const {
    return place.on_one_device() && place.device == &device_;
  }
  bool has_graphs() const { return has_graphs_; }
  bool is_capturing();
  // Whether so many more messages may be started.
  bool has_room_for(size_t messages);

  // For a call whose task is a collective of sizes that all ranks know. The outcome is not `queued`
  // if the call is too large for a kernel, which all ranks find.
  Outcome plan(QueuedCall& call);
  // Gives it a task that nobody finishes before all have begun it. It needs the task's options.
  Outcome plan_barrier(QueuedCall& call);

  // The device must hold its data.
  void start(const std::shared_ptr<QueuedCall>& call, Waiter& waiter);
  void wait_for(Calls calls, Waiter& waiter);
  // Both at once. It waits only for a task whose data is not all on the device, and returns why.
  Reason run(const std::shared_ptr<QueuedCall>& call, Waiter& waiter);
  // Likewise, for a call that receives into the data of its first message, which is a send.
  void run_replacing(const std::shared_ptr<QueuedCall>& call, Waiter& waiter);
  uint64_t most_replaced() const { return 2 * scratch_.quarter() - kReplacedAt; }
  // Throws if a queued call has failed.
  void check();

  // Until all that has been started is over, but for replays.
  void await_all(Waiter& waiter);
  // Both wait for all queued calls and replays, and throw a failure that no call has thrown yet.
  // Collective, and frees the scratch for others.
  void close(Waiter& waiter) { finish(waiter, true); }
  // For the end of the job.
  void drain(Waiter& waiter) { finish(waiter, false); }

 private:
  // In the bounce buffer, after the word of a barrier.
  static constexpr uint64_t kReplacedAt = 256;

  std::shared_ptr<const Plan> plan_for(Task& task);
  void in_stream(Waiter& waiter, FunctionRef<void()> action);
  void note_start(const std::shared_ptr<QueuedCall>& call);
  void require_one_capture() const;
  void launch_for(Calls calls);
  void run_started(const std::shared_ptr<QueuedCall>& call);
  void wait_for_all(Waiter& waiter);
  void await_stream(Waiter& waiter);
  bool is_idle();
  void await_idle(Waiter& waiter);
  void finish(Waiter& waiter, bool meets);

  gpu::Device& device_;
  std::unique_ptr<transport::Team> team_;
  OwnScratch scratch_;
  std::unique_ptr<Launcher> launcher_;
  std::optional<Watchdog> watchdog_;
  Chooser chooser_{team_->rank()};
  Planner planner_;

  std::mutex mutex_;                                  // threads may send and wait at the same time
  std::vector<std::shared_ptr<QueuedCall>> pending_;  // in the order of their starts
  gpu::Handle stream_ = nullptr;
  bool is_captured_ = false;                // the current call
  Pool<gpu::Fence>::Lease earlier_stream_;  // until a call has followed it
  Pool<gpu::Fence>::Lease end_;             // of the latest call whose ticket does not show it
  bool has_graphs_ = false;
  std::atomic<bool> has_thrown_ = false;
  bool peers_are_done_ = false;
  bool is_drained_ = true;
};

}  // namespace convoy::engine
