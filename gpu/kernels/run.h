// The blocks of convoy_run that run a whole schedule. Block b takes stripe b of every chunk, and
// waits only for block b of its peers, so the blocks of a grid need not be resident together.
// tests/model/flags.pml is a model of it.
#pragma once

#include "gpu/kernels/combine.h"
#include "gpu/kernels/enqueued.h"
#include "gpu/kernels/gaps.h"

namespace convoy::gpu {

template <class Gpu>
class Run {
 public:
  // A piece of the current step, as it is in this round and for this block.
  struct alignas(Words) Decoded {
    uint32_t bytes;  // the scratch is far below 4 GiB
    uint32_t first_thread;
    uint8_t first_operand;
    uint8_t sources;
    uint8_t destinations;
    Kernel kernel;
    DevicePlan::Way way;
    uint8_t grain;
  };

  struct alignas(Words) Shared {
    DevicePlan device_plan;
    char rest[DevicePlan::kMaxBytes - sizeof(DevicePlan)];
    char* operands[DevicePlan::kMaxOperandsInStep];  // of the current step and round
    DevicePlan::Gaps gaps[DevicePlan::kMaxOperandsInStep];
    Format formats[DevicePlan::kMaxOperandsInStep];
    Decoded pieces[DevicePlan::kMaxOperandsInStep / 2];  // in the order that this block takes them
    uint64_t calls;                                      // before this one, if it is queued
    uint64_t launch;                                     // if that has messages too
    uint32_t epoch;
    Part part;
  };

  CONVOY_KERNEL_PART Run(const RunParameters& parameters, Shared& shared)
      : p_(parameters), shared_(shared) {
    if (is_enqueued()) {
      enter_queued_call();
      return;
    }
    // Once it has finished, that is past the last turn.
    place_ = static_cast<uint32_t>(first_place<Gpu>(p_.parking) - Parking::kStart);
    Gpu::each_thread(1, [&](unsigned) {
      Gpu::share(&shared_.calls, uint64_t{0});
      Gpu::share(&shared_.epoch, p_.epoch);
      if (Gpu::block() == 0) Gpu::poke(p_.parking.reports + Parking::kStartedAt, 1);
    });
    fetch_plan(false);
  }

  CONVOY_KERNEL_PART bool turn() {
    if (wait_ == Wait::none) {
      if (turn_number() >= p_.end_turn) return leave(shared_.part);
      if (round() >= device_plan().rounds) return go_on();
      decode_step();
      Gpu::barrier();
      since_ = Gpu::ticks();
      wait_ = Wait::brief;
    }
    bool has_polled = false;
    if (Gpu::any(lacks_something(has_polled))) {
      return is_enqueued() ? wait_or_leave()
                           : wait_or_park<Gpu>(p_.parking, since_, Parking::kStart + place_);
    }
    Gpu::acquire(has_polled);
    if (wait_ == Wait::reported) report_progress<Gpu>(p_.enqueued);
    work();
    Gpu::barrier();
    signal();
    return go_on();
  }

 private:
  enum class Wait : uint8_t { none, brief, reported };

  static CONVOY_KERNEL_PART Team block() { return {kThreadsPerBlock, 0}; }
  template <class Number>
  static CONVOY_KERNEL_PART Number lesser(Number a, Number b) {
    return a < b ? a : b;
  }

  CONVOY_KERNEL_PART const DevicePlan& device_plan() const { return shared_.device_plan; }
  CONVOY_KERNEL_PART const DevicePlan::Step& step() const {
    return reinterpret_cast<const DevicePlan::Step*>(&device_plan() +
                                                     1)[place_ % (1U << DevicePlan::kStepBits)];
  }
  // A piece, an operand or its gaps.
  template <class Entry>
  CONVOY_KERNEL_PART Entry entry(uint32_t first_at, unsigned index) const {
    const auto at = static_cast<uint32_t>(first_at + index * sizeof(Entry));
    if (p_.plan_bytes > DevicePlan::kMaxBytes)
      return Gpu::template load<Entry>(p_.device_plan + at);
    return *reinterpret_cast<const Entry*>(reinterpret_cast<const char*>(&shared_) + at);
  }
  CONVOY_KERNEL_PART uint32_t turn_number() const { return place_ >> DevicePlan::kStepBits; }
  // Until the step's lag is over, it is past the last.
  CONVOY_KERNEL_PART uint32_t round() const { return turn_number() - step().lag; }

  CONVOY_KERNEL_PART bool is_enqueued() const { return p_.enqueued.signal_pad != nullptr; }
  CONVOY_KERNEL_PART EnqueuedCall<Gpu> enqueued() const { return EnqueuedCall<Gpu>(p_); }
  CONVOY_KERNEL_PART uint64_t half() const { return shared_.calls & 1U; }
  CONVOY_KERNEL_PART uint64_t own_flag() const {
    return half() * (Enqueued::kHalfBytes / sizeof(uint64_t)) + Gpu::block();
  }

  CONVOY_KERNEL_PART void fetch_plan(bool is_kept) {
    static_assert(DevicePlan::kMaxBytes <= 2 * sizeof(Words) * kThreadsPerBlock);
    const uint32_t bytes = lesser<uint32_t>(p_.plan_bytes, DevicePlan::kMaxBytes);
    Gpu::each_thread(bytes / sizeof(Words), [&](unsigned thread) {
      CONVOY_ROLLED
      for (uint32_t at = thread * sizeof(Words); at < bytes;
           at += sizeof(Words) * kThreadsPerBlock) {
        const auto words = Gpu::template load<Words>((is_kept ? p_.keep : p_.device_plan) + at);
        Gpu::share(reinterpret_cast<Words*>(&shared_) + at / sizeof(Words), words);
        if (p_.keep != nullptr && !is_kept && Gpu::block() == 0) Gpu::store(p_.keep + at, words);
      }
    });
    Gpu::barrier();
  }

  CONVOY_KERNEL_PART void enter_queued_call() {
    const uint64_t calls = enqueued().calls_before();
    const bool has_messages = p_.messages.mailbox != nullptr;
    const Part part = has_messages ? enqueued().part() : Part::runs;
    place_ = (part == Part::runs ? p_.first_turn : p_.end_turn) << DevicePlan::kStepBits;
    if (has_messages && part == Part::runs) place_ += enqueued().suspended_at();
    Gpu::each_thread(1, [&](unsigned) {
      Gpu::share(&shared_.calls, calls);
      Gpu::share(&shared_.epoch, Enqueued::epoch_after(calls));
      Gpu::share(&shared_.part, part);
      if (has_messages)
        Gpu::share(&shared_.launch, SharedLaunch<Gpu>(p_.messages).number(Gpu::block()));
    });
    fetch_plan(enqueued().has_plan());
    if (part == Part::runs) enqueued().enter(device_plan(), calls);
  }

  CONVOY_KERNEL_PART bool go_on() {
    place_ = DevicePlan::place_after(place_, device_plan().steps);
    since_ = 0;  // which frees its register during the work
    wait_ = Wait::none;
    return true;
  }
  CONVOY_KERNEL_PART bool leave(Part part) const {
    return is_enqueued() ? enqueued().leave(part, shared_.calls, shared_.launch, place_)
                         : report<Gpu>(p_.parking, Parking::kFinished);
  }
  CONVOY_KERNEL_PART bool wait_or_leave() {
    const bool suspends = enqueued().may_suspend(shared_.launch, shared_.epoch);
    if (!suspends) {
      if (!Gpu::any(Gpu::ticks() - since_ >= p_.parking.patience)) return true;
      since_ = Gpu::ticks();
      wait_ = Wait::reported;
      enqueued().report_absent(device_plan(), shared_.calls);
      if (!report_stall<Gpu>(p_.enqueued, shared_.calls, place_)) return true;
    } else if (wait_ == Wait::reported) {
      report_progress<Gpu>(p_.enqueued);
    }
    return leave(suspends ? Part::suspends : Part::runs);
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
    using Base = DevicePlan::Base;
    const auto operand = entry<DevicePlan::Operand>(step().operands_at, i);
    uint64_t start = 0;
    DevicePlan::Gaps gaps{};
    if (operand.base <= Base::output) {
      start = reinterpret_cast<uint64_t>(operand.base == Base::input ? p_.input : p_.output);
      if (operand.gaps != 0)
        gaps = entry<DevicePlan::Gaps>(device_plan().gaps_at, operand.gaps - 1U);
      const uint64_t skipped = passed(operand.chunk);
      if (operand.gaps != 0) gaps.packed += skipped;
      if (operand.gaps == 0) start += skipped;
    } else if (operand.base == Base::inbox) {
      start = half() * Enqueued::kHalfBytes;
    } else {
      start = (operand.base == Base::scratch ? half() * p_.enqueued.half_scratch : 0) +
              (round() & (device_plan().lanes - 1U)) * device_plan().lane_bytes;
    }
    Gpu::share(shared_.operands + i, reinterpret_cast<char*>(start + operand.offset));
    Gpu::share(shared_.formats + i, operand.format);
    Gpu::share(&shared_.gaps[i].table, gaps.table);
    Gpu::share(&shared_.gaps[i].lists, gaps.lists);
    Gpu::share(&shared_.gaps[i].packed, gaps.packed);
  }

  CONVOY_KERNEL_PART void decode_piece(unsigned turn) {
    // Blocks start at different pieces, and so on different links.
    const unsigned i = (Gpu::block() + turn) % step().pieces;
    const auto piece = entry<DevicePlan::Piece>(step().pieces_at, i);
    Gpu::share(shared_.pieces + turn,
               Decoded{static_cast<uint32_t>(bytes_in_round(piece)),
                       block().turned(i, step().pieces).first, piece.first, piece.sources,
                       piece.destinations, piece.kernel, piece.way, piece.grain});
  }

  // Calls visit(piece, team, stretch) for this block's stripes of the step. What it reads from
  // shared memory anew takes no register during a visit.
  template <class Visit>
  CONVOY_KERNEL_PART void each_stripe(const Visit& visit) const {
    CONVOY_ROLLED
    for (unsigned turn = 0; turn < step().pieces; ++turn) {
      const Decoded& piece = shared_.pieces[turn];
      const auto chunk = static_cast<uint32_t>(device_plan().pass_bytes);
      const uint32_t stripe = device_plan().stripe_bytes;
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

  CONVOY_KERNEL_PART bool is_below(const uint64_t* word, uint64_t least, bool& has_polled) const {
    has_polled = true;
    const uint64_t flag = Gpu::poll(word);
    return flag >> 32U != shared_.epoch || flag < least;
  }

  CONVOY_KERNEL_PART bool lacks_signal_of(unsigned member, bool& has_polled) const {
    if (place_ == 0 && is_enqueued() &&
        !enqueued().has_entered(device_plan(), member, shared_.calls))
      return true;
    const uint8_t signal = step().awaits[member];
    const uint32_t before = signal == DevicePlan::kWholeRound ? device_plan().lanes : 0;
    if (signal == 0 || round() < before) return false;
    const uint32_t turn = round() - before + device_plan().lag_of(signal);
    return is_below(device_plan().flags + (member * kMaxBlocks + own_flag()),
                    DevicePlan::flag(shared_.epoch, turn, signal), has_polled);
  }

  CONVOY_KERNEL_PART bool lacks_proxy(bool& has_polled) const {
    using ProxyWait = DevicePlan::ProxyWait;
    const ProxyWait wait = step().awaits_proxy;
    if (wait == ProxyWait::never || (wait == ProxyWait::for_lane && round() < device_plan().lanes))
      return false;
    return is_below(&p_.proxy->allowed, beyond_here(), has_polled);
  }
  CONVOY_KERNEL_PART uint64_t beyond_here() const {
    return uint64_t{shared_.epoch} << 32U | (place_ + 1);
  }

  CONVOY_KERNEL_PART bool lacks_something(bool& has_polled) const {
    bool missing = false;
    Gpu::each_thread(DevicePlan::kMaxMembers + 1, [&](unsigned i) {
      missing |=
          i < DevicePlan::kMaxMembers ? lacks_signal_of(i, has_polled) : lacks_proxy(has_polled);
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
      if (piece.way == DevicePlan::Way::packets)
        return combine_packets<Gpu>(piece.kernel, team, s, p_.scaling, shared_.epoch);
      if (piece.way == DevicePlan::Way::plain)
        return combine<Gpu>(piece.kernel, team, s, p_.scaling);
      copy_with_gaps<Gpu>(team, s, piece.grain, shared_.epoch, [&](unsigned i) {
        const DevicePlan::Gaps& gaps = shared_.gaps[piece.first_operand + i];
        return MoveEnd{s.operands[i], gaps.table, gaps.lists, gaps.packed};
      });
    };
    each_stripe(visit);
  }

  CONVOY_KERNEL_PART void signal() const {
    Gpu::each_thread(1, [&](unsigned) {
      const bool unheard =
          step().only_frees_lane && round() + device_plan().lanes >= device_plan().rounds;
      const unsigned peers = unheard || step().signal == 0 ? 0 : device_plan().peers;
      if (peers == 0 && !step().tells_proxy) return;
      Gpu::release();
      CONVOY_ROLLED
      for (unsigned i = 0; i < peers; ++i) {
        Gpu::poke(device_plan().flags_at[i] + own_flag(),
                  DevicePlan::flag(shared_.epoch, turn_number(), step().signal));
      }
      if (step().tells_proxy) Gpu::poke(p_.proxy->reached + Gpu::block(), beyond_here());
    });
  }

  const RunParameters& p_;
  Shared& shared_;
  uint32_t place_ = 0;
  uint32_t since_ = 0;
  Wait wait_ = Wait::none;
};

}  // namespace convoy::gpu
