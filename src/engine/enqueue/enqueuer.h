#pragma once

#include <deque>

#include "engine/enqueue/bounce.h"
#include "engine/enqueue/own_scratch.h"
#include "engine/enqueue/watchdog.h"

namespace convoy::engine {

// A call would have to wait for a stream that is being captured. Nothing has happened.
class CannotCapture : public Error {
 public:
  explicit CannotCapture(const std::string& cause)
      : Error("the stream is being captured in a graph, and this call cannot be queued: " + cause) {
  }
};

// Puts the blocking calls of one communicator, within a node, into a stream of the program's. Each
// is one launch, without a vote. Once it has thrown an Error other than the above, it does so on
// all ranks.
class Enqueuer {
 public:
  Enqueuer(std::unique_ptr<transport::Team> team, gpu::Device& device);
  ~Enqueuer();
  Enqueuer(const Enqueuer&) = delete;
  Enqueuer& operator=(const Enqueuer&) = delete;

  // Collective. Returns why calls cannot be queued, or Reason::none. The `name` is the
  // communicator's.
  Reason connect(const std::string& name, Waiter& waiter);
  // Later calls go into this stream of the device's, and still come after the earlier ones.
  void configure(gpu::Handle stream, int timeout, Waiter& waiter);

  // For a collective whose sizes all ranks know. It waits only if the data is not all on the
  // device.
  Outcome run(Task& task, Waiter& waiter);
  Outcome barrier(Task& task, Waiter& waiter);
  // Throws if a queued call has failed.
  void check();

  // Both wait for all queued calls and replays, and throw a failure that no call has thrown yet.
  // Collective, and frees the scratch for others.
  void close(Waiter& waiter) { finish(waiter, true); }
  // For the end of the job.
  void drain(Waiter& waiter) { finish(waiter, false); }

 private:
  std::shared_ptr<const Plan> plan_for(Task& task);
  void prepare(const Plan& plan, const Task& task, bool captured, Waiter& waiter);
  gpu::RunParameters parameters() const;
  Reason enqueue(const Plan& plan, const Task& task, Waiter& waiter);
  void enqueue_by_rounds(const Plan& plan, const Task& task, Bounce::Sides sides, bool captured,
                         Waiter& waiter);
  std::optional<gpu::MoveEnd> end_for_graph(const gpu::Operand& operand) const;
  void keep_layouts(const Task& task, bool captured, Waiter& waiter);
  void run_through_host(const Plan& plan, const Task& task, Waiter& waiter);
  void await_stream(Waiter& waiter);
  bool is_idle();
  void await_idle(Waiter& waiter);
  void finish(Waiter& waiter, bool meets);

  gpu::Device& device_;
  std::unique_ptr<transport::Team> team_;
  OwnScratch scratch_;
  // What kernels read until they have run.
  struct Held {
    Held(gpu::Device& device, char* signal_pad) : kernel(device, signal_pad) {}
    gpu::EnqueuedKernel kernel;
    std::deque<std::pair<uint64_t, std::shared_ptr<const gpu::Layout>>> layouts;  // by ticket
    // With a copy in pinned memory, unless the device has one.
    std::map<std::shared_ptr<const gpu::Layout>, const char*> layouts_of_graphs;
  };
  std::unique_ptr<Held> held_;
  std::optional<Watchdog> watchdog_;
  Chooser chooser_{team_->rank()};
  Planner planner_;
  DevicePlanWriter writer_;
  Bounce bounce_;
  gpu::Batcher batcher_;
  gpu::Work work_;

  gpu::Handle stream_ = nullptr;
  Pool<gpu::Fence>::Lease earlier_stream_;  // until a call has followed it
  Pool<gpu::Fence>::Lease end_;             // of the latest call whose ticket does not show it
  bool has_graphs_ = false;
  bool has_thrown_ = false;
  bool peers_are_done_ = false;
  bool is_drained_ = true;
};

}  // namespace convoy::engine
