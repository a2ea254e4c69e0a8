#include "engine/enqueue/watchdog.h"

#include <utility>

#include "base/log.h"
#include "base/settings.h"

namespace convoy::engine {

Watchdog::Watchdog(transport::Team& team, gpu::EnqueuedKernel& kernel, std::string name)
    : team_(team), kernel_(kernel), name_(std::move(name)), timer_([this] {
        const std::lock_guard lock(mutex_);
        look();
        return std::chrono::milliseconds(50);
      }) {}

int Watchdog::rank_of(unsigned member) const {
  return team_.cluster().member(team_.cluster().node_of(team_.rank()), static_cast<int>(member));
}

std::string Watchdog::describe(const gpu::QueuedMessage& message) const {
  using Message = gpu::QueuedMessage;
  return text(
      message.is(Message::kSend) ? "send to rank " : "receive from rank ",
      message.is(Message::kRemote) ? static_cast<int>(message.peer) : rank_of(message.peer),
      message.tag >= Message::kFirstOwnTag ? " in a collective" : text(" with tag ", message.tag));
}

std::string Watchdog::who_is_missing() const {
  if (awaited_) return text("; it waits for a ", describe(*awaited_));
  std::string ranks;
  for (uint32_t absent = kernel_.absent(); absent != 0; absent &= absent - 1)
    ranks += text(ranks.empty() ? "" : ", ", rank_of(__builtin_ctz(absent)));
  if (!ranks.empty()) return text("; the stream of rank ", ranks, " has not come to it");
  return team_.channel() == nullptr
             ? "; every rank's GPU has begun it, so their arguments may differ"
             : "; every GPU of this node has begun it, so it waits for another node";
}

void Watchdog::look_for_misuse() {
  if (const std::optional<gpu::QueuedMessage> receive = kernel_.too_short_receive()) {
    is_truncation_ = true;
    fail("a ", describe(*receive), " is shorter than its message");
  }
  if (kernel_.is_out_of_turn())
    fail("a graph ran while messages that were started outside it had not been waited for");
}

void Watchdog::look() {
  if (!failure_.empty()) return;
  try {
    look_for_misuse();
    team_.check_peers_closely();
    const uint64_t stall = kernel_.stall();
    if (const std::optional<gpu::QueuedMessage> awaited = kernel_.take_awaited())
      awaited_ = awaited;
    if (std::exchange(stall_, stall) != stall || stall == 0) {
      stalled_ = {};
      has_warned_ = false;
      awaited_.reset();
    }
    const double seconds = stalled_.seconds();
    const int timeout = timeout_;
    if (timeout > 0 && seconds >= timeout) {
      fail("nothing has moved for ", timeout, " s (",
           timeout == settings().timeout.count ? "CONVOY_TIMEOUT" : "convoy_timeout", ")",
           who_is_missing());
    }
    const int warning = settings().warn_after.count;
    if (warning > 0 && seconds >= warning && !std::exchange(has_warned_, true)) {
      say(text("a queued call: nothing has moved for ", warning, " s", who_is_missing(),
               "; still waiting [", name_, "]"));
    }
  } catch (const std::exception& error) {
    abort_and_tell(error.what());
  }
}

// The program may go on with wrong data for long before it calls again.
void Watchdog::abort_and_tell(const std::string& cause) {
  abort(text("a queued call has failed: ", cause));
  say(text(failure_, " [", name_, "]"));
}

void Watchdog::fail_now(const std::string& cause) {
  const std::lock_guard lock(mutex_);
  if (failure_.empty()) abort_and_tell(cause);
}

// In this order, so that whoever finds a kernel ended also finds the failure.
void Watchdog::abort(const std::string& cause) {
  failure_ = cause;
  team_.abandon();
  kernel_.abort();
}

void Watchdog::check() {
  if (!team_.node().abandoned_by()) return;
  const std::lock_guard lock(mutex_);
  look();
  if (is_truncation_) throw Truncated(failure_);
  fail(failure_);
}

void Watchdog::give_up(const std::string& cause) {
  const std::lock_guard lock(mutex_);
  if (failure_.empty()) abort(text("an earlier call has failed: ", cause));
}

}  // namespace convoy::engine
