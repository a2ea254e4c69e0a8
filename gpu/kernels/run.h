// The body of convoy_run, which runs a whole schedule. Block b takes stripe b of every chunk, and
// waits only for block b of its peers, so the blocks of a grid need not be resident together.
// tests/model/flags.pml is a model of it.
#pragma once

#include "gpu/kernels/combine.h"
#include "gpu/kernels/enqueued.h"
#include "gpu/kernels/ll.h"

namespace convoy::gpu {

template <class Gpu>
class Run {
 public:
  using Parameters = RunParameters;

  // A piece of the current step, as it is in this round and for this block.
  struct alignas(Words) Decoded {
    uint32_t bytes;  // the scratch is far below 4 GiB
    uint32_t first_thread;
    uint16_t first_operand;
    uint16_t sources;
    uint16_t destinations;
    Kernel kernel;
    bool has_packets;
  };

  struct alignas(Words) Shared {
    DevicePlan device_plan;
    char rest[DevicePlan::kMaxBytes - sizeof(DevicePlan)];
    char* operands[DevicePlan::kMaxOperandsInStep];  // of the current step and round
    Format formats[DevicePlan::kMaxOperandsInStep];
    Decoded pieces[DevicePlan::kMaxOperandsInStep / 2];  // in the order that this block takes them
    uint64_t calls;                                      // before this one, if it is queued
    uint32_t epoch;
  };

  CONVOY_KERNEL_PART Run(const Parameters& parameters, Shared& shared)
      : p_(parameters), shared_(shared) {
    const uint64_t place = first_place<Gpu>(p_.parking);
    // Once it has finished, that is past the last round.
    place_ =
        static_cast<uint32_t>(place - Parking::kStart) + p_.enqueued.first_round * (kStepMask + 1);
    const uint64_t calls = is_enqueued() ? enqueued().calls_before() : 0;
    const bool is_kept = is_enqueued() && enqueued().has_plan();
    each_unit<Gpu, sizeof(Words), 1>(block(), 0, p_.plan_bytes, [&](uint64_t at) {
      const auto words = Gpu::template load<Words>((is_kept ? p_.keep : p_.device_plan) + at);
      Gpu::share(reinterpret_cast<Words*>(&shared_) + at / sizeof(Words), words);
      if (p_.keep != nullptr && !is_kept && Gpu::block() == 0) Gpu::store(p_.keep + at, words);
    });
    Gpu::each_thread(1, [&](unsigned) {
      Gpu::share(&shared_.calls, calls);
      Gpu::share(&shared_.epoch, is_enqueued() ? EnqueuedCall<Gpu>::epoch_after(calls) : p_.epoch);
      if (!is_enqueued() && Gpu::block() == 0)
        Gpu::poke(p_.parking.reports + Parking::kStartedAt, 1);
    });
    Gpu::barrier();
    if (is_enqueued()) enqueued().enter(device_plan(), calls);
  }

  CONVOY_KERNEL_PART bool turn() {
    if (round() >= (is_enqueued() ? p_.enqueued.end_round : device_plan().rounds)) return leave();
    if (wait_ == Wait::none) {
      decode_step();
      Gpu::barrier();
      since_ = Gpu::ticks();
      wait_ = Wait::brief;
    }
    bool has_polled = false;
    if (Gpu::any(lacks_something(has_polled))) {
      return is_enqueued() ? wait_or_abort()
                           : wait_or_park<Gpu>(p_.parking, since_, Parking::kStart + place_);
    }
    Gpu::acquire(has_polled);
    if (wait_ == Wait::reported) enqueued().report_progress();
    work();
    Gpu::barrier();
    signal();
    if ((++place_ & kStepMask) == device_plan().steps) place_ = (place_ | kStepMask) + 1;
    since_ = 0;  // which frees its register during the work
    wait_ = Wait::none;
    return true;
  }

 private:
  enum class Wait : uint8_t { none, brief, reported };
  static constexpr uint32_t kStepMask = 0xff;

  static CONVOY_KERNEL_PART Team block() { return {kThreadsPerBlock, 0}; }
  template <class Number>
  static CONVOY_KERNEL_PART Number lesser(Number a, Number b) {
    return a < b ? a : b;
  }

  CONVOY_KERNEL_PART const DevicePlan& device_plan() const { return shared_.device_plan; }
  CONVOY_KERNEL_PART const DevicePlan::Step* steps() const {
    return reinterpret_cast<const DevicePlan::Step*>(&device_plan() + 1);
  }
  CONVOY_KERNEL_PART const DevicePlan::Piece* pieces() const {
    return reinterpret_cast<const DevicePlan::Piece*>(steps() + device_plan().steps);
  }
  CONVOY_KERNEL_PART const DevicePlan::Step& step() const { return steps()[place_ & kStepMask]; }
  CONVOY_KERNEL_PART uint32_t round() const { return place_ / (kStepMask + 1); }

  CONVOY_KERNEL_PART bool is_enqueued() const { return p_.enqueued.signal_pad != nullptr; }
  CONVOY_KERNEL_PART EnqueuedCall<Gpu> enqueued() const { return EnqueuedCall<Gpu>(p_.enqueued); }
  CONVOY_KERNEL_PART uint64_t half() const { return shared_.calls & 1U; }
  CONVOY_KERNEL_PART uint64_t own_flag() const {
    return half() * (Enqueued::kHalfBytes / sizeof(uint64_t)) + Gpu::block();
  }

  CONVOY_KERNEL_PART bool leave() const {
    return is_enqueued() ? enqueued().leave(p_.parking, shared_.calls)
                         : report<Gpu>(p_.parking, Parking::kFinished);
  }
  CONVOY_KERNEL_PART bool wait_or_abort() {
    if (!Gpu::any(Gpu::ticks() - since_ >= p_.parking.patience)) return true;
    since_ = Gpu::ticks();
    wait_ = Wait::reported;
    return !enqueued().report_stall(device_plan(), shared_.calls, place_) || leave();
  }

  // These two as coll::Schedule has them.
  CONVOY_KERNEL_PART uint64_t passed(uint64_t chunk) const {
    const DevicePlan& all = device_plan();
    if (all.passes == 1) return round() * (all.stride == 0 ? chunk : all.stride);
    return round() / all.passes * all.stride + round() % all.passes * all.pass_bytes;
  }
  CONVOY_KERNEL_PART uint64_t bytes_in_round(const DevicePlan::Piece& piece) const {
    const DevicePlan& all = device_plan();
    const uint64_t most =
        all.passes == 1
            ? piece.chunk
            : lesser(all.pass_bytes, all.part_bytes - round() % all.passes * all.pass_bytes);
    const uint64_t before = passed(piece.chunk);
    return before < piece.bytes ? lesser(most, piece.bytes - before) : 0;
  }

  // A thread for each operand, and in other warps one for each piece.
  CONVOY_KERNEL_PART void decode_step() {
    constexpr unsigned kFirstForPieces = DevicePlan::kMaxOperandsInStep;
    Gpu::each_thread(kFirstForPieces + step().pieces, [&](unsigned i) {
      if (i < step().operands) decode_operand(i);
      if (i >= kFirstForPieces) decode_piece(i - kFirstForPieces);
    });
  }

  CONVOY_KERNEL_PART void decode_operand(unsigned i) {
    const auto* all = reinterpret_cast<const DevicePlan::Operand*>(pieces() + device_plan().pieces);
    const DevicePlan::Operand& operand = all[step().first_operand + i];
    const char* buffer = operand.base == DevicePlan::Base::input ? p_.input : p_.output;
    uint64_t start = reinterpret_cast<uint64_t>(buffer) + passed(operand.chunk);
    if (operand.base == DevicePlan::Base::inbox) start = half() * Enqueued::kHalfBytes;
    if (operand.base == DevicePlan::Base::scratch) {
      start = half() * p_.enqueued.half_scratch +
              (round() & (device_plan().lanes - 1U)) * device_plan().lane_bytes;
    }
    Gpu::share(shared_.operands + i, reinterpret_cast<char*>(start + operand.offset));
    Gpu::share(shared_.formats + i, operand.format);
  }

  CONVOY_KERNEL_PART void decode_piece(unsigned turn) {
    // Blocks start at different pieces, and so on different links.
    const unsigned i = (Gpu::block() + turn) % step().pieces;
    const DevicePlan::Piece& piece = pieces()[step().first_piece + i];
    Gpu::share(shared_.pieces + turn,
               Decoded{static_cast<uint32_t>(bytes_in_round(piece)),
                       block().turned(i, step().pieces).first, piece.first, piece.sources,
                       piece.destinations, piece.kernel, piece.has_packets});
  }

  // Calls visit(piece, team, stretch) for this block's stripes of the step. What it reads from
  // shared memory anew takes no register during a visit.
  template <class Visit>
  CONVOY_KERNEL_PART void each_stripe(const Visit& visit) const {
    CONVOY_ROLLED
    for (unsigned turn = 0; turn < step().pieces; ++turn) {
      const Decoded& piece = shared_.pieces[turn];
      const auto chunk = static_cast<uint32_t>(device_plan().pass_bytes);
      const auto stripe = static_cast<uint32_t>(device_plan().stripe_bytes);
      CONVOY_ROLLED
      for (uint32_t start = 0; start < piece.bytes; start += chunk) {
        const uint32_t begin = start + Gpu::block() * stripe;
        const uint32_t end = lesser(begin + stripe, lesser(start + chunk, piece.bytes));
        if (begin >= end) continue;
        visit(piece, Team{kThreadsPerBlock, piece.first_thread},
              Stretch{shared_.operands + piece.first_operand, shared_.formats + piece.first_operand,
                      piece.sources, piece.destinations, begin, end});
      }
    }
  }

  CONVOY_KERNEL_PART bool lacks_something(bool& has_polled) const {
    bool missing = false;
    Gpu::each_thread(DevicePlan::kMaxMembers, [&](unsigned member) {
      if (place_ == 0 && is_enqueued())
        missing |= !enqueued().has_entered(device_plan(), member, shared_.calls);
      const uint8_t signal = step().awaits[member];
      const uint32_t before = signal == DevicePlan::kWholeRound ? device_plan().lanes : 0;
      if (signal == 0 || round() < before) return;
      has_polled = true;
      const uint64_t flag = Gpu::poll(device_plan().flags + (member * kMaxBlocks + own_flag()));
      missing |= flag >> 32U != shared_.epoch ||
                 flag < DevicePlan::flag(shared_.epoch, round() - before, signal);
    });
    if (!step().awaits_packets) return missing;
    each_stripe([&](const Decoded&, const Team& team, const Stretch& s) {
      poll_packets<Gpu>(team, s, shared_.epoch, missing);
    });
    return missing;
  }

  CONVOY_KERNEL_PART void work() const {
    const auto visit = [&](const Decoded& piece, const Team& team,
                           const Stretch& s) __attribute__((always_inline)) {
      if (piece.has_packets)
        return combine_packets<Gpu>(piece.kernel, team, s, p_.scaling, shared_.epoch);
      combine<Gpu>(piece.kernel, team, s, p_.scaling);
    };
    each_stripe(visit);
  }

  CONVOY_KERNEL_PART void signal() const {
    const bool unheard =
        step().only_frees_lane && round() + device_plan().lanes >= device_plan().rounds;
    if (unheard || device_plan().uses_ll != 0 || device_plan().peers == 0) return;
    Gpu::each_thread(1, [&](unsigned) {
      Gpu::release();
      for (unsigned i = 0; i < device_plan().peers; ++i) {
        Gpu::poke(device_plan().flags_at[i] + own_flag(),
                  DevicePlan::flag(shared_.epoch, round(), step().signal));
      }
    });
  }

  const Parameters& p_;
  Shared& shared_;
  uint32_t place_;  // the round, and the step in its low bits
  uint32_t since_ = 0;
  Wait wait_ = Wait::none;
};

}  // namespace convoy::gpu
