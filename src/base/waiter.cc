#include "base/waiter.h"

#include <sched.h>

#include <utility>

#include "base/error.h"

namespace convoy {
namespace {

WaitPolicy policy;
thread_local bool may_call_mpi = true;
thread_local Watch* watch = nullptr;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

void set_wait_policy(const WaitPolicy& new_policy) { policy = new_policy; }

void keep_this_thread_out_of_mpi() { may_call_mpi = false; }

const char* Stall::local_cause() const {
  return is_behind_default_stream()
             ? "; the call is waiting for the program's own work on the GPU's default stream or a"
               " blocking one (if the program finishes what a call needs before it makes the call,"
               " set CONVOY_STREAM=none)"
             : "";
}

Watch::Watch() : outer_(std::exchange(watch, this)) {}
Watch::~Watch() { watch = outer_; }

void Waiter::do_chores() {
  if (policy.keep_mpi_going != nullptr && may_call_mpi) policy.keep_mpi_going();
}

void Waiter::pause(FunctionRef<bool()> is_behind_default_stream) {
  const bool yields = yields_ || policy.crowded;
  // Either way, chores come up about every ten microseconds, so that short waits never see them.
  const uint64_t between_chores = yields ? 16 : 256;
  // After this long the peer may be waiting for our core, whatever the affinity masks say.
  constexpr uint64_t kLongWait = 4096;

  if (yields) {
    sched_yield();
  } else {
    relax();
  }
  if (++pauses_ % between_chores != 0) return;

  do_chores();
  if (pauses_ >= kLongWait) sched_yield();
  if (policy.timeout == 0 && watch == nullptr) return;
  if (pauses_ == between_chores || !stalled_) stalled_.emplace();
  const Stall stall{stalled_->seconds(), is_behind_default_stream};
  if (watch != nullptr) return watch->look(stall);
  if (stall.seconds > policy.timeout) {
    fail("nothing has moved for ", policy.timeout, " s (CONVOY_TIMEOUT)", stall.local_cause());
  }
}

}  // namespace convoy
