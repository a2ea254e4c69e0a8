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

std::string Watchdog::who_is_missing() const {
  std::string ranks;
  for (uint32_t absent = kernel_.absent(); absent != 0; absent &= absent - 1)
    ranks += text(ranks.empty() ? "" : ", ", __builtin_ctz(absent));
  if (ranks.empty()) return "; every rank's GPU has begun it, so their arguments may differ";
  return text("; the stream of rank ", ranks, " has not come to it");
}

void Watchdog::look() {
  if (!failure_.empty()) return;
  try {
    team_.check_peers_closely();
    const uint64_t stall = kernel_.stall();
    if (std::exchange(stall_, stall) != stall || stall == 0) {
      stalled_ = {};
      has_warned_ = false;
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
    abort(text("a queued call has failed: ", error.what()));
    // The program may go on with wrong data for long before it calls again.
    say(text(failure_, " [", name_, "]"));
  }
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
  fail(failure_);
}

void Watchdog::give_up(const std::string& cause) {
  const std::lock_guard lock(mutex_);
  if (failure_.empty()) abort(text("an earlier call has failed: ", cause));
}

}  // namespace convoy::engine
