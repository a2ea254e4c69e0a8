// What convoy_run does besides its schedule when it is queued in the program's stream. No vote then
// keeps the ranks in step, and it cannot park, since later work would start.
//
// Calls alternate between two halves of the scratch and the signal pad. A rank tells its peers when
// it enters a call, which shows that it has left the one before. So it may begin call n once all
// have entered call n-1: nobody then uses that half, and a root gets at most one call ahead.
// tests/model/enqueued.pml is a model of it.
#pragma once

#include <cstddef>

#include "gpu/kernels/shared_launch.h"

namespace convoy::gpu {

// Comes after a barrier. Tells the host where the block stands still, and returns whether the host
// wants it to end.
template <class Gpu>
CONVOY_KERNEL_PART bool report_stall(const Enqueued& p, uint64_t call, uint32_t place) {
  bool aborts = false;
  Gpu::each_thread(1, [&](unsigned) {
    Gpu::poke(p.watch->stalls + Gpu::block(), call << 33U | uint64_t{place} << 1U | 1U);
    aborts = Gpu::peek(&p.watch->abort) != 0;
  });
  return Gpu::any(aborts);
}

template <class Gpu>
CONVOY_KERNEL_PART void report_progress(const Enqueued& p) {
  Gpu::each_thread(1, [&](unsigned) { Gpu::poke(p.watch->stalls + Gpu::block(), 0); });
}

// A block's last act. Returns what turn() must.
template <class Gpu>
CONVOY_KERNEL_PART bool report_ticket(const RunParameters& p) {
  if (p.enqueued.ticket == 0) return false;
  // Once the host has the ticket, it may queue the next call in another stream.
  Gpu::barrier();
  return report<Gpu>(p.parking, p.enqueued.ticket);
}

// What a block of a collective does in one launch.
enum class Part : uint8_t {
  runs,
  is_over,     // since an earlier launch
  is_put_off,  // behind a call that has been suspended
  suspends,
};

template <class Gpu>
class EnqueuedCall {
 public:
  explicit CONVOY_KERNEL_PART EnqueuedCall(const RunParameters& parameters)
      : all_(parameters), p_(parameters.enqueued) {}

  CONVOY_KERNEL_PART uint64_t calls_before() const {
    return Gpu::template load<uint64_t>(ledger(Gpu::block()));
  }
  CONVOY_KERNEL_PART bool has_plan() const {
    return all_.keep != nullptr &&
           Gpu::template load<uint64_t>(serial_in(ledger(Gpu::block()))) == p_.serial;
  }

  // These three are for a launch that has messages too.
  CONVOY_KERNEL_PART Part part() const {
    if (unawaited() > p_.position) return Part::is_over;
    const bool is_behind =
        p_.position > 0 && SharedLaunch<Gpu>(all_.messages).has_suspended_collective();
    return is_behind ? Part::is_put_off : Part::runs;
  }
  CONVOY_KERNEL_PART uint32_t suspended_at() const {
    return Gpu::template load<uint32_t>(ledger(Gpu::block()) + offsetof(Enqueued::Ledger, place));
  }
  // The proxy finds the plan only for as long as this launch lasts.
  CONVOY_KERNEL_PART bool may_suspend(uint64_t launch, uint32_t epoch) const {
    if (!all_.messages.ends_with_messages ||
        !SharedLaunch<Gpu>(all_.messages).are_messages_over(launch))
      return false;
    bool is_unheard = false;
    Gpu::each_thread(all_.proxy != nullptr ? 1 : 0, [&](unsigned) {
      is_unheard = Gpu::peek(&all_.proxy->allowed) >> 32U != epoch;
    });
    return !Gpu::any(is_unheard);
  }

  // A call that was suspended enters again, which changes nothing.
  CONVOY_KERNEL_PART void enter(const DevicePlan& device_plan, uint64_t calls) const {
    if (Gpu::block() != 0 || all_.first_turn != 0) return;
    if (all_.proxy != nullptr) {
      const auto plan = static_cast<uint32_t>(reinterpret_cast<uint64_t>(all_.device_plan));
      Gpu::each_thread(1, [&](unsigned) {
        Gpu::poke(&all_.proxy->announced, uint64_t{Enqueued::epoch_after(calls)} << 32U | plan);
      });
    }
    if (is_time_to_wipe(Enqueued::epoch_after(calls))) return wipe_other_half(calls);
    Gpu::each_thread(device_plan.peers, [&](unsigned i) {
      Gpu::poke(device_plan.flags_at[i] + Enqueued::kEnteredAt / sizeof(uint64_t), calls + 1);
    });
  }
  CONVOY_KERNEL_PART bool has_entered(const DevicePlan& device_plan, unsigned member,
                                      uint64_t call) const {
    const auto* words = reinterpret_cast<const uint64_t*>(p_.signal_pad + Enqueued::kEnteredAt);
    return (device_plan.peer_set >> member & 1U) == 0 ||
           Gpu::peek(words + uint64_t{member} * kMaxBlocks) >= call;
  }

  CONVOY_KERNEL_PART void report_absent(const DevicePlan& device_plan, uint64_t calls) const {
    Gpu::each_thread(DevicePlan::kMaxMembers, [&](unsigned member) {
      Gpu::poke(p_.watch->absent + member, has_entered(device_plan, member, calls + 1) ? 0 : 1);
    });
  }

  // The block also keeps the ledgers of some that this grid lacks. Returns what turn() must.
  CONVOY_KERNEL_PART bool leave(Part part, uint64_t calls, uint64_t launch, uint32_t place) const {
    const MessageParameters& messages = all_.messages;
    const bool ends_call = part == Part::runs && p_.is_last;
    Gpu::each_thread(kMaxBlocks, [&](unsigned i) {
      const unsigned block = Gpu::block() + i * messages.first_block;
      if (block >= kMaxBlocks) return;
      Gpu::store(serial_in(ledger(block)), p_.serial);
      if (ends_call) Gpu::store(ledger(block), calls + 1);
      if (messages.mailbox == nullptr) return;
      const bool is_awaited = !messages.ends_with_messages && p_.is_last;
      char* unawaited = ledger(block) + offsetof(Enqueued::Ledger, unawaited);
      Gpu::store(unawaited, Gpu::template load<uint32_t>(unawaited) + (ends_call ? 1U : 0U) -
                                (is_awaited ? 1U : 0U));
      if (part == Part::runs || part == Part::suspends)
        Gpu::store(ledger(block) + offsetof(Enqueued::Ledger, place),
                   part == Part::runs ? 0 : place);
      SharedLaunch<Gpu>(messages).report(block, launch,
                                         part == Part::runs || part == Part::is_over);
    });
    return report_ticket<Gpu>(all_);
  }

 private:
  CONVOY_KERNEL_PART uint32_t unawaited() const {
    return Gpu::template load<uint32_t>(ledger(Gpu::block()) +
                                        offsetof(Enqueued::Ledger, unawaited));
  }
  CONVOY_KERNEL_PART char* ledger(unsigned block) const {
    return p_.signal_pad + Enqueued::kLedgersAt + block * sizeof(Enqueued::Ledger);
  }
  CONVOY_KERNEL_PART char* serial_in(char* ledger) const {
    return ledger + offsetof(Enqueued::Ledger, serials) +
           sizeof(uint64_t) * (p_.serial % Enqueued::kPlans);
  }

  // A flag or packet must not outlast a whole cycle of the epoch, so each half is wiped twice in a
  // cycle. That call tells nobody of its entry, which keeps the peers out until the next kernel.
  static CONVOY_KERNEL_PART bool is_time_to_wipe(uint32_t epoch) {
    const uint32_t left = (0U - epoch) & (UINT32_MAX >> 1U);
    return left == 2 || left == 5;
  }
  CONVOY_KERNEL_PART void wipe_other_half(uint64_t calls) const {
    char* half = p_.signal_pad + (~calls & 1U) * Enqueued::kHalfBytes;
    each_unit<Gpu, sizeof(uint64_t), 1>(
        {kThreadsPerBlock, 0}, 0, Enqueued::kHalfBytes, [&](uint64_t at) {
          Gpu::store(half + at, DevicePlan::flag(Enqueued::epoch_after(calls - 1), 0, 0));
        });
  }

  const RunParameters& all_;
  const Enqueued& p_;
};

}  // namespace convoy::gpu
