#include "p2p/patience.h"

#include <utility>

namespace convoy::p2p {

Reason Patience::check(ControlBlock& receiver, const Address& from,
                       const SendDescriptor& descriptor, Clock::duration for_eager_send) {
  using namespace std::chrono_literals;
  // No MPI sends more eagerly by default.
  constexpr uint64_t kLargestEager = 64 * kKiB;
  const Clock::time_point now = Clock::now();
  const uint32_t calls = __atomic_load_n(&receiver.calls, __ATOMIC_RELAXED);
  // One that polls is as good as in a call.
  if (std::exchange(calls_, calls).value_or(calls) != calls || (calls & UINT16_MAX) != 0)
    seen_in_mpi_ = now;
  const auto find_cause = [&] {
    if (descriptor.is_claimed) return Cause::late;
    if (receiver.unattended_on_host_from(from) > 0) return Cause::on_host;
    // One that computes will come by itself, but one in another call may be waiting for the sender.
    if (now - seen_in_mpi_ > 2ms) return Cause::late;
    if (receiver.unattended > 0 || descriptor.is_unattended) return Cause::unattended;
    return descriptor.bytes <= kLargestEager ? Cause::eager : Cause::late;
  };
  const Cause before = std::exchange(cause_, find_cause());
  // A program that tests now and then does not wait in between.
  const auto step = std::min<Clock::duration>(now - std::exchange(last_, now).value_or(now), 50ms);
  Clock::duration& waited = waited_[static_cast<size_t>(cause_)];
  if (cause_ != Cause::late && cause_ == before) waited += step;
  if (cause_ == Cause::on_host && waited > 1ms) return Reason::mixed_memory;
  if (cause_ == Cause::unattended && waited > 10ms) return Reason::receive_unattended;
  if (cause_ == Cause::eager && waited > for_eager_send) return Reason::not_yet_posted;
  return (waited_[0] += step) > 5s ? Reason::receiver_absent : Reason::none;
}

}  // namespace convoy::p2p
