#pragma once

#include <list>

#include "base/progress_thread.h"
#include "engine/engine.h"
#include "gpu/copy/entry_order.h"

namespace convoy::engine {

// A nonblocking call, or a persistent one. Only `done` may be read while it is in a call queue.
struct Job {
  Task task;
  std::vector<std::shared_ptr<const gpu::Layout>> layouts;  // the program may free its datatypes
  gpu::EntryOrder entry;

  std::atomic<bool> done = true;
  Outcome outcome;
  std::string failure;  // empty after success
};

// The calls that are pending on one engine. They run one at a time, in the order in which MPI has
// every rank start them. Any thread may advance them, and the progress thread does when no other
// does.
class CallQueue final : public Watched, public std::enable_shared_from_this<CallQueue> {
 public:
  explicit CallQueue(std::unique_ptr<transport::Team> team) : team_(std::move(team)) {}

  // Until it is closed.
  transport::Team& team() const { return *team_; }

  // Returns at once. The job runs whatever its memory and size, as the ranks cannot agree in time.
  void submit(std::shared_ptr<Job> job);
  // A blocking call, after those that are pending.
  Outcome run(Task& task, Waiter& waiter);

  bool is_behind_program_stream();

  // Between blocking calls. Throws if another rank has failed.
  void check_peers() { team_->check_peers(); }
  // Fails the pending calls and all later ones, on every rank.
  void give_up(const std::string& cause) override;
  // No more calls will come. Frees the scratch now, unless one is pending.
  void close();

 private:
  Engine& engine();
  void abandon_engine();
  bool take_steps(bool is_awaited) override;
  bool step(Job& job);
  std::shared_ptr<Job> first_job();
  void end_first_job(std::string failure);

  std::atomic<size_t> pending_ = 0;

  // While a job is pending, these three are under the mutex.
  std::unique_ptr<transport::Team> team_;
  std::unique_ptr<Engine> engine_;
  bool first_has_started_ = false;

  std::mutex queueing_;  // apart, so that a start does not wait for a step
  std::list<std::shared_ptr<Job>> jobs_;
};

}  // namespace convoy::engine
