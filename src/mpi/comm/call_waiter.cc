#include "mpi/comm/call_waiter.h"

#include <cmath>
#include <utility>

#include "base/log.h"
#include "mpi/comm/communicator.h"

namespace convoy::mpi {

WaitingCall::WaitingCall(Function called, Communicator* comm)
    : waiting{name_of(called), comm != nullptr ? comm->identity() : nullptr,
              comm != nullptr ? comm->key() : 0},
      timeout(comm != nullptr ? comm->timeout() : settings().timeout.count) {}

WaitingCall WaitingCall::for_own_gpu(Function called, const Communicator* comm) {
  WaitingCall call(called, nullptr);
  if (comm != nullptr) call.timeout = comm->timeout();
  return call;
}

void StallTimer::look(const Stall& stall) {
  const double seconds = stall.seconds;
  if (seconds < std::exchange(stalled_, seconds)) entry_.reset();
  if (seconds < kStall || World::get() == nullptr) return;
  if (!entry_) entry_.emplace(World::get()->stall_probe(), waiting_);
  entry_->poll();

  const int warning = warned_ ? 0 : settings().warn_after.count;
  const bool fails = timeout_ > 0 && (warning == 0 || timeout_ <= warning);
  const int due = fails ? timeout_ : warning;
  if (due == 0) return;
  // The probe goes out in the last half second. Lower ranks start sooner, so that few of many do.
  const auto share = [](size_t rank) { return std::log2(static_cast<double>(rank) + 1); };
  const double turn = share(World::get()->world_rank()) / share(World::get()->world_size());
  if (waiting_.identity && seconds >= due - 0.6 + 0.2 * turn) entry_->call();
  if (seconds >= due - 0.1) entry_->conclude();
  if (seconds < due) return;

  // Only this rank knows that, so it speaks whoever has sent the probe.
  const std::string own_cause = stall.local_cause();
  const std::string cause = own_cause.empty() ? entry_->verdict() : own_cause;
  stall.check(timeout_, timeout_ == settings().timeout.count ? "CONVOY_TIMEOUT" : "convoy_timeout",
              cause);
  if (entry_->has_called() || !own_cause.empty() || !waiting_.identity) {
    say(text(waiting_.function, ": nothing has moved for ", due, " s", cause, "; still waiting",
             waiting_.identity ? text(" [", waiting_.identity->describe(), "]") : ""));
  }
  warned_ = true;
  entry_.reset();
}

void CallWaiter::look(const Stall& stall) {
  MpiWaiter::look(stall);
  if (!timer_ && stall.seconds >= kStall) {
    WaitingCall call(function_, comm_);
    call.timeout = timeout_.value_or(call.timeout);
    timer_ = std::make_unique<StallTimer>(std::move(call));
  }
  if (timer_) timer_->look(stall);
}

}  // namespace convoy::mpi
