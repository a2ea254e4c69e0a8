#include "base/progress_thread.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <csignal>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/immortal.h"
#include "base/log.h"

namespace convoy {

class ProgressThread {
 public:
  using Clock = Timer::Clock;
  using Microseconds = std::chrono::microseconds;

  bool start() {
    const std::lock_guard lock(mutex);
    if (thread_.joinable()) return true;
    // A new thread inherits the mask, and this one must take none of the program's signals.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    try {
      if (alarm_ < 0) throw std::system_error(EMFILE, std::generic_category());
      thread_ = std::thread([this] { work(); });
    } catch (const std::system_error& error) {
      say_once(text("cannot start a thread (", error.what(),
                    "), so nonblocking collectives advance only in MPI_Wait and MPI_Test. Check the"
                    " limits on processes and files (ulimit -u, ulimit -n)."));
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return thread_.joinable();
  }

  void wake() {
    news_ = true;
    if (is_napping_.exchange(false)) eventfd_write(alarm_, 1);
  }

  void stop() {
    is_stopping_ = true;
    wake();
    if (thread_.joinable()) thread_.join();
    is_stopping_ = false;
    for (const auto& pending : std::exchange(watched, {})) pending->give_up("MPI has ended");
  }

  std::mutex mutex;
  std::vector<std::shared_ptr<Watched>> watched;
  std::mutex timing;  // held during the timers' work
  std::vector<Timer*> timers;

 private:
  // Returns when the next is due.
  Clock::time_point run_timers(Clock::time_point now) {
    const std::lock_guard lock(timing);
    Clock::time_point next = now + std::chrono::hours(1);
    const bool has_input = std::exchange(has_input_, false);
    files_.assign(1, {alarm_, POLLIN, 0});
    for (Timer* timer : timers) {
      if (timer->file_ >= 0) files_.push_back({timer->file_, POLLIN, 0});
      if (timer->has_expired_.exchange(false) || now >= timer->due_ ||
          (has_input && timer->file_ >= 0))
        timer->due_ = now + timer->work_();
      next = std::min(next, timer->due_);
    }
    return next;
  }

  void nap(std::chrono::nanoseconds time) {
    const timespec limit{time.count() / std::giga::num, time.count() % std::giga::num};
    is_napping_ = true;
    has_input_ = !news_ && ppoll(files_.data(), files_.size(), &limit, nullptr) > 0;
    is_napping_ = false;
    eventfd_t rings = 0;
    if (has_input_) eventfd_read(alarm_, &rings);
  }

  // It may share its core with the program. So it polls only for about as long as a peer that is
  // keeping up takes to answer, and then naps for a share of the time that it has waited.
  void work() {
    constexpr Microseconds kPolling(50);
    constexpr Microseconds kShortestNap(20);
    constexpr Microseconds kLongestNap(1000);
    pthread_setname_np(pthread_self(), "convoy");
    std::vector<std::shared_ptr<Watched>> round;
    for (Clock::time_point last_move;;) {
      bool moved = news_.exchange(false);
      if (is_stopping_) return;
      {
        const std::lock_guard lock(mutex);
        round = watched;
      }
      const bool has_calls = !round.empty();
      bool expects_work = false;
      for (const auto& pending : round) {
        moved |= pending->advance_unless_attended();
        expects_work |= pending->expects_work();
      }
      round.clear();
      const Clock::time_point now = Clock::now();
      const Clock::duration until_due = run_timers(now) - now;
      if (moved || expects_work) last_move = now;
      const Clock::duration idle = now - last_move;
      if (!has_calls) {
        nap(until_due);
      } else if (idle >= kPolling) {
        nap(std::min(until_due, std::clamp<Clock::duration>(idle / 8, kShortestNap, kLongestNap)));
      } else if (!moved) {
        pause(now, kShortestNap);
      }
    }
  }

  // A yield costs a whole time slice where the program spins on the same core. A nap does not,
  // since a thread that wakes is preferred.
  void pause(Clock::time_point now, Microseconds shortest_nap) {
    constexpr Microseconds kTimeSlice(500);
    if (now < shares_core_until_) return nap(shortest_nap);
    std::this_thread::yield();
    if (Clock::now() - now > kTimeSlice) shares_core_until_ = now + std::chrono::seconds(1);
  }

  const int alarm_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  std::atomic<bool> news_ = false;
  std::atomic<bool> is_napping_ = false;
  std::atomic<bool> is_stopping_ = false;
  std::vector<pollfd> files_;
  bool has_input_ = false;
  Clock::time_point shares_core_until_;
  std::thread thread_;
};

Timer::Timer(Work work, int file) : work_(std::move(work)), file_(file) {
  auto& thread = immortal<ProgressThread>();
  if (!thread.start()) fail("cannot start a thread");
  const std::lock_guard lock(thread.timing);
  thread.timers.push_back(this);
  thread.wake();
}

Timer::~Timer() {
  auto& thread = immortal<ProgressThread>();
  const std::lock_guard lock(thread.timing);
  thread.timers.erase(std::find(thread.timers.begin(), thread.timers.end(), this));
}

void Timer::expire() {
  has_expired_ = true;
  progress_thread::wake();
}

bool progress_thread::watch(std::shared_ptr<Watched> pending) {
  auto& thread = immortal<ProgressThread>();
  const bool runs = thread.start();
  const std::lock_guard lock(thread.mutex);
  thread.watched.push_back(std::move(pending));
  thread.wake();
  return runs;
}

void progress_thread::forget(const Watched* pending) {
  auto& thread = immortal<ProgressThread>();
  const std::lock_guard lock(thread.mutex);
  const auto is_it = [&](const auto& watched) { return watched.get() == pending; };
  thread.watched.erase(std::remove_if(thread.watched.begin(), thread.watched.end(), is_it),
                       thread.watched.end());
}

void progress_thread::wake() { immortal<ProgressThread>().wake(); }

void progress_thread::stop() { immortal<ProgressThread>().stop(); }

}  // namespace convoy
