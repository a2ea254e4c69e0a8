// The process's one thread of Convoy's. It starts when it first has work, and never calls MPI.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

namespace convoy {

// Pending calls, which the thread advances while the program is busy elsewhere.
class Watched {
 public:
  virtual ~Watched() = default;
  // These two never wait, and return whether anything happened. The second is the progress
  // thread's, and does nothing if the first has been called since.
  bool advance() {
    return advance_by([&] { return take_steps(true); });
  }
  bool advance_unless_attended() {
    return !attended_.exchange(false, std::memory_order_relaxed) &&
           try_steps([&] { return take_steps(false); });
  }
  // For the progress thread: whether work may come at any moment, without a wake().
  virtual bool expects_work() const { return false; }
  virtual void give_up(const std::string& cause) = 0;

 protected:
  // Under the mutex. It `is_awaited` if a thread of the program is calling.
  virtual bool take_steps(bool is_awaited) = 0;
  // As advance(), with other steps.
  template <class Steps>
  bool advance_by(const Steps& steps) {
    attended_.store(true, std::memory_order_relaxed);
    return try_steps(steps);
  }

  std::atomic<bool> attended_ = false;
  std::mutex mutex_;

 private:
  template <class Steps>
  bool try_steps(const Steps& steps) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) std::this_thread::yield();  // the other thread may be bound to this very core
    return lock && steps();
  }
};

// Work that the thread does now and then, for as long as this lives. It must not wait.
class Timer {
 public:
  using Clock = std::chrono::steady_clock;
  // Returns how long until it is due again.
  using Work = std::function<std::chrono::microseconds()>;

  // It is also due whenever the file can be read. Throws an Error if there can be no thread.
  explicit Timer(Work work, int file = -1);
  // Waits for the work, if that is under way.
  ~Timer();
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  void expire();

 private:
  friend class ProgressThread;

  Work work_;
  int file_;
  std::atomic<bool> has_expired_ = true;
  Clock::time_point due_;
};

namespace progress_thread {

// Returns whether the thread runs.
bool watch(std::shared_ptr<Watched> pending);
void forget(const Watched* pending);
// Ends its nap.
void wake();
// Calls that are still pending fail.
void stop();

}  // namespace progress_thread
}  // namespace convoy
