#include "engine/call_queue.h"

#include <utility>

namespace convoy::engine {

// Many communicators never make a call.
Engine& CallQueue::engine() {
  if (!engine_) engine_ = std::make_unique<Engine>(*team_);
  return *engine_;
}

void CallQueue::submit(std::shared_ptr<Job> job) {
  job->task.obligatory = true;
  job->entry.capture(job->task.place, std::exchange(job->task.stream, gpu::ProgramStream::none()));
  const std::lock_guard lock(queueing_);
  if (jobs_.empty()) progress_thread::watch(shared_from_this());
  attended_ = false;
  job->done = false;
  jobs_.push_back(std::move(job));
  ++pending_;
}

Outcome CallQueue::run(Task& task, Waiter& waiter) {
  try {
    waiter.drive_until([&] { return pending_ == 0; }, [&] { return advance(); },
                       [&] { return is_behind_program_stream(); });
    // A kernel behind the program's stream would write to its buffer after the time-out.
    if (task.options->timeout > 0) {
      gpu::EntryOrder entry;
      entry.capture(task.place, std::exchange(task.stream, gpu::ProgramStream::none()));
      entry.wait(waiter);
    }
  } catch (const Error& error) {
    give_up(error.what());
    throw;
  }
  return engine().run(task, waiter);
}

bool CallQueue::is_behind_program_stream() {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<Job> job = first_job();
  return job && !job->entry.passed();
}

// A job's work on the GPU depends on no other rank and no stream, so this wait needs no MPI, and
// any thread may make it, in the midst of any other wait.
void CallQueue::abandon_engine() {
  const std::shared_ptr<Job> job = first_job();
  Waiter waiter(job ? job->task.options->timeout : 0, true);
  engine().abandon(waiter);
}

bool CallQueue::take_steps(bool /*is_awaited*/) {
  const std::shared_ptr<Job> job = first_job();
  if (!job) return false;
  try {
    return step(*job);
  } catch (const std::exception& error) {
    abandon_engine();
    end_first_job(error.what());
    return true;
  }
}

bool CallQueue::step(Job& job) {
  if (!first_has_started_) {
    if (!job.entry.passed()) return false;
    first_has_started_ = true;
    engine().start(job.task);
    return true;
  }
  if (!engine().advance()) return false;
  if (!engine().done()) return true;
  job.outcome = engine().outcome();
  // It is too late to hand the call to MPI.
  end_first_job(job.outcome.route == Route::engine ? "" : describe(job.outcome.reason));
  return true;
}

std::shared_ptr<Job> CallQueue::first_job() {
  const std::lock_guard lock(queueing_);
  return jobs_.empty() ? nullptr : jobs_.front();
}

void CallQueue::end_first_job(std::string failure) {
  first_has_started_ = false;
  const std::lock_guard lock(queueing_);
  const std::shared_ptr<Job> job = std::move(jobs_.front());
  jobs_.pop_front();
  if (jobs_.empty()) progress_thread::forget(this);
  job->entry = {};
  job->failure = std::move(failure);
  --pending_;
  job->done = true;
}

void CallQueue::give_up(const std::string& cause) {
  const std::lock_guard lock(mutex_);
  if (team_) abandon_engine();
  while (first_job()) end_first_job(cause);
}

void CallQueue::close() {
  const std::lock_guard lock(mutex_);
  if (pending_ > 0) return;
  engine_.reset();
  team_.reset();
}

}  // namespace convoy::engine
