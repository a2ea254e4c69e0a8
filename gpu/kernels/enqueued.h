// What convoy_run does besides its schedule when it is queued in the program's stream. No vote then
// keeps the ranks in step, and it cannot park, since later work would start.
//
// Calls alternate between two halves of the scratch and the signal pad. A rank tells its peers when
// it enters a call, which shows that it has left the one before. So it may begin call n once all
// have entered call n-1: nobody then uses that half, and a root gets at most one call ahead.
// tests/model/enqueued.pml is a model of it.
#pragma once

#include "gpu/kernels/parking.h"

namespace convoy::gpu {

template <class Gpu>
class EnqueuedCall {
 public:
  explicit CONVOY_KERNEL_PART EnqueuedCall(const Enqueued& parameters) : p_(parameters) {}

  // They wrap after a thousand calls, so that every long run takes that path.
  static CONVOY_KERNEL_PART uint32_t epoch_after(uint64_t calls) {
    return static_cast<uint32_t>(calls) - 1000;
  }
  CONVOY_KERNEL_PART uint64_t calls_before() const {
    return Gpu::template load<uint64_t>(ledger(Gpu::block()));
  }
  CONVOY_KERNEL_PART bool has_plan() const {
    return Gpu::template load<uint64_t>(serial_in(ledger(Gpu::block()))) == p_.serial;
  }

  CONVOY_KERNEL_PART void enter(const DevicePlan& device_plan, uint64_t calls) const {
    if (Gpu::block() != 0 || p_.first_round != 0) return;
    if (is_time_to_wipe(epoch_after(calls))) return wipe_other_half(calls);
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

  // Tells the host where the block stands still. Returns whether the host wants it to end.
  CONVOY_KERNEL_PART bool report_stall(const DevicePlan& device_plan, uint64_t calls,
                                       uint32_t place) const {
    bool aborts = false;
    Gpu::each_thread(DevicePlan::kMaxMembers, [&](unsigned member) {
      Gpu::poke(p_.watch->absent + member, has_entered(device_plan, member, calls + 1) ? 0 : 1);
      if (member != 0) return;
      Gpu::poke(p_.watch->stalls + Gpu::block(), calls << 33U | uint64_t{place} << 1U | 1U);
      aborts = Gpu::peek(&p_.watch->abort) != 0;
    });
    return Gpu::any(aborts);
  }
  CONVOY_KERNEL_PART void report_progress() const {
    Gpu::each_thread(1, [&](unsigned) { Gpu::poke(p_.watch->stalls + Gpu::block(), 0); });
  }

  // The block also keeps the ledgers of some that this grid lacks. Returns what turn() must.
  CONVOY_KERNEL_PART bool leave(const Parking& parking, uint64_t calls) const {
    Gpu::each_thread(kMaxBlocks, [&](unsigned i) {
      const unsigned block = Gpu::block() + i * Gpu::blocks();
      if (block >= kMaxBlocks) return;
      Gpu::store(serial_in(ledger(block)), p_.serial);
      if (p_.is_last) Gpu::store(ledger(block), calls + 1);
    });
    if (!p_.is_last || p_.ticket == 0) return false;
    // Once the host has the ticket, it may queue the next call in another stream.
    Gpu::barrier();
    return report<Gpu>(parking, p_.ticket);
  }

 private:
  CONVOY_KERNEL_PART char* ledger(unsigned block) const {
    return p_.signal_pad + Enqueued::kLedgersAt + block * sizeof(Enqueued::Ledger);
  }
  CONVOY_KERNEL_PART char* serial_in(char* ledger) const {
    return ledger + sizeof(uint64_t) * (1 + p_.serial % Enqueued::kPlans);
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
          Gpu::store(half + at, DevicePlan::flag(epoch_after(calls - 1), 0, 0));
        });
  }

  const Enqueued& p_;
};

}  // namespace convoy::gpu
