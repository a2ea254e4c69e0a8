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

Watch::Watch() : outer_(std::exchange(watch, this)) {}
Watch::~Watch() { watch = outer_; }

void Waiter::do_chores() {
  if (policy.keep_mpi_going != nullptr && may_call_mpi) policy.keep_mpi_going();
}

void Waiter::pause() {
  // Either way, chores come up about every ten microseconds, so that short waits never see them.
  const uint64_t between_chores = policy.crowded ? 16 : 256;
  // After this long the peer may be waiting for our core, whatever the affinity masks say.
  constexpr uint64_t kLongWait = 4096;

  if (policy.crowded) {
    sched_yield();
  } else {
    relax();
  }
  if (++pauses_ % between_chores != 0) return;

  do_chores();
  if (pauses_ >= kLongWait) sched_yield();
  if (policy.timeout == 0 && watch == nullptr) return;
  const auto now = std::chrono::steady_clock::now();
  if (pauses_ == between_chores) since_ = now;
  if (watch != nullptr) return watch->look(now - since_);
  if (now - since_ > std::chrono::seconds(policy.timeout)) {
    fail("nothing has moved for ", policy.timeout, " s (CONVOY_TIMEOUT)");
  }
}

}  // namespace convoy
