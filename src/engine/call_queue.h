#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>

#include "engine/engine.h"
#include "engine/progress_thread.h"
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
  CallQueue(std::unique_ptr<Engine> engine, ProgressThread& progress_thread);

  // Returns at once. The job runs whatever its memory and size, as the ranks cannot agree in time.
  void submit(std::shared_ptr<Job> job);
  // A blocking call, after those that are pending.
  Outcome run(Task& task, Waiter& waiter);

  // These never wait for another rank, and return whether anything happened.
  bool advance();
  bool advance_unless_attended() override;

  bool is_behind_program_stream();

  // Between blocking calls. Throws if another rank has failed.
  void check_peers() { engine_->check_peers(); }
  // Fails the pending calls and all later ones, on every rank.
  void give_up(const std::string& cause) override;
  // No more calls will come. Frees the scratch now, unless one is pending.
  void close();

 private:
  void abandon_engine();
  bool take_steps();
  bool step(Job& job);
  std::shared_ptr<Job> first_job();
  void end_first_job(std::string failure);

  ProgressThread& progress_thread_;
  std::atomic<bool> attended_ = false;  // the program has been here since the progress thread
  std::atomic<size_t> pending_ = 0;

  std::mutex running_;  // for these two, while a job is pending
  std::unique_ptr<Engine> engine_;
  bool first_has_started_ = false;

  std::mutex queueing_;  // apart, so that a start does not wait for a step
  std::deque<std::shared_ptr<Job>> jobs_;
};

}  // namespace convoy::engine
