#include "engine/call_queue.h"

#include <thread>
#include <utility>

namespace convoy::engine {

CallQueue::CallQueue(std::unique_ptr<Engine> engine, ProgressThread& progress_thread)
    : progress_thread_(progress_thread), engine_(std::move(engine)) {}

void CallQueue::submit(std::shared_ptr<Job> job) {
  job->task.obligatory = true;
  job->entry.capture(job->task.place, std::exchange(job->task.stream, gpu::ProgramStream::none()));
  const std::lock_guard lock(queueing_);
  if (jobs_.empty()) progress_thread_.watch(shared_from_this());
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
  return engine_->run(task, waiter);
}

bool CallQueue::advance() {
  attended_.store(true, std::memory_order_relaxed);
  return take_steps();
}

bool CallQueue::advance_unless_attended() {
  return !attended_.exchange(false, std::memory_order_relaxed) && take_steps();
}

bool CallQueue::is_behind_program_stream() {
  const std::lock_guard lock(running_);
  const std::shared_ptr<Job> job = first_job();
  return job && !job->entry.passed();
}

// A job's work on the GPU depends on no other rank and no stream, so this wait needs no MPI, and
// any thread may make it, in the midst of any other wait.
void CallQueue::abandon_engine() {
  const std::shared_ptr<Job> job = first_job();
  Waiter waiter(job ? job->task.options->timeout : 0, true);
  engine_->abandon(waiter);
}

bool CallQueue::take_steps() {
  const std::unique_lock lock(running_, std::try_to_lock);
  if (!lock) {
    std::this_thread::yield();  // the other thread may be bound to this very core
    return false;
  }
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
    engine_->start(job.task);
    return true;
  }
  if (!engine_->advance()) return false;
  if (!engine_->done()) return true;
  job.outcome = engine_->outcome();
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
  if (jobs_.empty()) progress_thread_.forget(this);
  job->entry = {};
  job->failure = std::move(failure);
  --pending_;
  job->done = true;
}

void CallQueue::give_up(const std::string& cause) {
  const std::lock_guard lock(running_);
  if (engine_) abandon_engine();
  while (first_job()) end_first_job(cause);
}

void CallQueue::close() {
  const std::lock_guard lock(running_);
  if (pending_ == 0) engine_.reset();
}

}  // namespace convoy::engine
