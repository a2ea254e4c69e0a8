#include "engine/progress_thread.h"

#include "base/log.h"
#include "base/thread.h"
#include "engine/call_queue.h"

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

void ProgressThread::watch(std::shared_ptr<CallQueue> call_queue) {
  {
    const std::lock_guard lock(mutex_);
    try {
      if (!thread_.joinable()) thread_ = start_thread("convoy", [this] { work(); });
    } catch (const std::system_error& error) {
      say_once(text("cannot start a thread (", error.what(),
                    "), so nonblocking collectives advance only in MPI_Wait and MPI_Test. Check the"
                    " limit on processes (ulimit -u)."));
    }
    watched_.push_back(std::move(call_queue));
    news_ = true;
  }
  changed_.notify_one();
}

void ProgressThread::forget(const CallQueue* call_queue) {
  const std::lock_guard lock(mutex_);
  watched_.erase(std::remove_if(watched_.begin(), watched_.end(),
                                [&](const auto& watched) { return watched.get() == call_queue; }),
                 watched_.end());
}

void ProgressThread::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
  for (const auto& call_queue : std::exchange(watched_, {})) call_queue->give_up("MPI has ended");
}

void ProgressThread::work() {
  std::vector<std::shared_ptr<CallQueue>> round;
  Clock::time_point last_move;
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return stopping_ || !watched_.empty(); });
    if (stopping_) return;
    bool moved = std::exchange(news_, false);
    round = watched_;
    lock.unlock();

    for (const auto& call_queue : round) moved |= call_queue->advance_unless_attended();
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
