// What the blocks that serve queued messages have in common. Thread i looks after message i.
#pragma once

#include "gpu/kernels/enqueued.h"

namespace convoy::gpu {

template <class Gpu>
class MessageBlock {
 public:
  struct alignas(Words) Table {
    QueuedMessage messages[QueuedMessage::kMaxPending];
    uint64_t launch;
    uint32_t count;
  };

  // What the threads have found in one look.
  struct Findings {
    bool has_work = false;
    bool has_polled = false;
    bool has_unfinished = false;
    bool has_awaited = false;  // among those
  };

 protected:
  CONVOY_KERNEL_PART MessageBlock(const RunParameters& parameters, Table& table)
      : all_(parameters), p_(parameters.messages), table_(table) {
    const auto* messages = reinterpret_cast<const char*>(p_.table);
    each_unit<Gpu, sizeof(Words), 1>(
        {kThreadsPerBlock, 0}, 0, p_.count * sizeof(QueuedMessage), [&](uint64_t at) {
          Gpu::share(reinterpret_cast<Words*>(&table_) + at / sizeof(Words),
                     Gpu::template load<Words>(messages + at));
        });
    Gpu::each_thread(1, [&](unsigned) {
      // The table then does not describe what is under way, so none of it is touched.
      const bool is_out_of_turn = load(p_.mailbox->carried[number()]) != p_.carried;
      if (is_out_of_turn) Gpu::poke(&all_.enqueued.watch->out_of_turn, 1);
      Gpu::share(&table_.count, is_out_of_turn ? kOutOfTurn : p_.count);
      Gpu::share(&table_.launch, SharedLaunch<Gpu>(p_).number(kMaxBlocks + number()));
    });
    Gpu::barrier();
    since_ = Gpu::ticks();
  }

  // Of a place in global memory.
  template <class T>
  static CONVOY_KERNEL_PART T load(const T& place) {
    return Gpu::template load<T>(reinterpret_cast<const char*>(&place));
  }
  template <class T>
  static CONVOY_KERNEL_PART void store(T& place, T value) {
    Gpu::store(reinterpret_cast<char*>(&place), value);
  }
  static CONVOY_KERNEL_PART void store(Envelope& place, const Envelope& value) {
    struct Halves {
      Words first;
      Words second;
    };
    const auto halves = type::same_bits<Halves>(value);
    Gpu::store(reinterpret_cast<char*>(&place), halves.first);
    Gpu::store(reinterpret_cast<char*>(&place) + sizeof(Words), halves.second);
  }

  CONVOY_KERNEL_PART unsigned number() const { return Gpu::block() - p_.first_block; }
  CONVOY_KERNEL_PART unsigned count() const { return table_.count % kOutOfTurn; }
  CONVOY_KERNEL_PART QueuedMessage& message(unsigned i) const { return table_.messages[i]; }
  CONVOY_KERNEL_PART uint64_t first_launch_of(unsigned i) const {
    return table_.launch - message(i).age;
  }
  template <class Work>
  CONVOY_KERNEL_PART void each_message(const Work& work) const {
    Gpu::each_thread(count(), work);
  }

  CONVOY_KERNEL_PART void note_unfinished(unsigned i, Findings& found) const {
    found.has_unfinished = true;
    if (!message(i).is(QueuedMessage::kAwaited)) return;
    found.has_awaited = true;
    if (has_stalled_) Gpu::poke(&all_.enqueued.watch->awaited, message(i).summary());
  }
  CONVOY_KERNEL_PART void note_progress() {
    if (has_stalled_) report_progress<Gpu>(all_.enqueued);
    has_stalled_ = false;
    since_ = Gpu::ticks();
    ++moves_;
  }

  // For a block that has no work now. Unless it `may_leave`, only the host can end it.
  CONVOY_KERNEL_PART bool is_time_to_leave(const Findings& found, bool may_leave = true) {
    const SharedLaunch<Gpu> launch(p_);
    if (may_leave && table_.count != kOutOfTurn) {
      if (!is_done_ && !Gpu::any(found.has_awaited)) {
        is_done_ = true;
        Gpu::each_thread(
            1, [&](unsigned) { launch.report(kMaxBlocks + number(), table_.launch, true); });
      }
      if (!Gpu::any(found.has_unfinished) ||
          (p_.ends_with_collective && launch.is_collective_over(table_.launch)) ||
          (p_.ends_with_messages && is_done_ && launch.are_messages_over(table_.launch))) {
        note_progress();
        return true;
      }
    }
    if (!Gpu::any(Gpu::ticks() - since_ >= all_.parking.patience)) return false;
    since_ = Gpu::ticks();
    has_stalled_ = true;
    return report_stall<Gpu>(all_.enqueued, table_.launch, moves_);
  }

  // Returns what turn() must.
  CONVOY_KERNEL_PART bool leave() const {
    Gpu::each_thread(1, [&](unsigned) {
      store(p_.mailbox->carried[number()], uint64_t{p_.unawaited});
      if (!is_done_) SharedLaunch<Gpu>(p_).report(kMaxBlocks + number(), table_.launch, false);
    });
    return report_ticket<Gpu>(all_);
  }

  const RunParameters& all_;
  const MessageParameters& p_;
  Table& table_;

 private:
  static constexpr uint32_t kOutOfTurn = 2 * QueuedMessage::kMaxPending;

  uint32_t since_;
  uint32_t moves_ = 0;
  bool has_stalled_ = false;
  bool is_done_ = false;
};

}  // namespace convoy::gpu
