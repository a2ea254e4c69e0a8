#include "engine/progress_thread.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/thread.h"

namespace convoy::engine {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::microseconds;

// This thread may share its core with the program. So it polls only for about as long as a peer
// that is keeping up takes to answer, and then naps for a share of the time that it has waited.
constexpr microseconds kPolling(50);
constexpr microseconds kShortestNap(20);
constexpr microseconds kLongestNap(1000);

}  // namespace

bool ProgressThread::watch(std::shared_ptr<Watched> pending) {
  bool runs = true;
  {
    const std::lock_guard lock(mutex_);
    try {
      if (!thread_.joinable()) thread_ = start_thread("convoy", [this] { work(); });
    } catch (const std::system_error& error) {
      say_once(text("cannot start a thread (", error.what(),
                    "), so nonblocking collectives advance only in MPI_Wait and MPI_Test. Check the"
                    " limit on processes (ulimit -u)."));
      runs = false;
    }
    watched_.push_back(std::move(pending));
  }
  wake();
  return runs;
}

void ProgressThread::wake() {
  {
    const std::lock_guard lock(mutex_);
    news_ = true;
  }
  changed_.notify_one();
}

void ProgressThread::forget(const Watched* pending) {
  const std::lock_guard lock(mutex_);
  watched_.erase(std::remove_if(watched_.begin(), watched_.end(),
                                [&](const auto& watched) { return watched.get() == pending; }),
                 watched_.end());
}

void ProgressThread::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
  for (const auto& pending : std::exchange(watched_, {})) pending->give_up("MPI has ended");
}

void ProgressThread::work() {
  std::vector<std::shared_ptr<Watched>> round;
  Clock::time_point last_move;
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return stopping_ || !watched_.empty(); });
    if (stopping_) return;
    bool moved = std::exchange(news_, false);
    round = watched_;
    lock.unlock();

    for (const auto& pending : round) moved |= pending->advance_unless_attended();
    round.clear();
    if (moved) last_move = Clock::now();
    const auto idle = std::chrono::duration_cast<microseconds>(Clock::now() - last_move);
    if (!moved && idle < kPolling) std::this_thread::yield();

    lock.lock();
    if (idle < kPolling) continue;
    changed_.wait_for(lock, std::clamp(idle / 8, kShortestNap, kLongestNap),
                      [&] { return stopping_ || news_; });
  }
}

}  // namespace convoy::engine
