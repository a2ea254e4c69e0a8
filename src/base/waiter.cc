#include "base/waiter.h"

#include <sched.h>

namespace convoy {
namespace {

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

const char* Stall::local_cause() const {
  return is_behind_program_stream()
             ? "; the call is waiting for the program's own work on the GPU's default stream or a"
               " blocking one, or on that of convoy_stream (if the program finishes what a call "
               "needs before it makes the call,"
               " set CONVOY_STREAM=none)"
             : "";
}

void Stall::check(int timeout, const char* setting, const std::string& cause) const {
  if (timeout == 0 || seconds < timeout) return;
  throw TimedOut(text("nothing has moved for ", timeout, " s (", setting, ")", cause));
}

void Waiter::yield_until(FunctionRef<bool()> holds) {
  for (Pauses pauses{true}; !holds();) pause(pauses);
}

void Waiter::pause(Pauses& pauses, FunctionRef<bool()> is_behind_program_stream) {
  const uint64_t between_looks = pauses.yield ? 16 : 256;
  // After this long the peer may be waiting for our core, whatever the affinity masks say.
  constexpr uint64_t kLongWait = 4096;

  pauses.yield ? static_cast<void>(sched_yield()) : relax();
  if (++pauses.count % between_looks != 0) return;
  if (pauses.count >= kLongWait) sched_yield();
  if (pauses.count == between_looks) pauses.stalled.emplace();
  look({pauses.stalled->seconds(), is_behind_program_stream});
}

}  // namespace convoy
