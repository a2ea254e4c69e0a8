// The block that announces a launch's new messages, and matches its receives from within the node.
#pragma once

#include "gpu/kernels/message_block.h"

namespace convoy::gpu {

template <class Gpu>
class Matcher : MessageBlock<Gpu> {
  using Base = MessageBlock<Gpu>;
  using Base::all_, Base::p_, Base::table_;
  using Base::each_message, Base::first_launch_of, Base::load, Base::message, Base::store;

 public:
  struct Shared {
    typename Base::Table table;
    uint64_t posted[QueuedMessage::kMaxPending];  // by its peer, when the receive last looked
    uint16_t found[QueuedMessage::kMaxPending];   // an entry there, or kNone
    bool is_open[QueuedMessage::kMaxPending];     // a local receive that has not been matched
  };

  CONVOY_KERNEL_PART Matcher(const RunParameters& parameters, Shared& shared)
      : Base(parameters, shared.table), shared_(shared) {
    each_message([&](unsigned i) {
      const QueuedMessage& m = message(i);
      const bool is_open =
          !m.is(QueuedMessage::kSend | QueuedMessage::kRemote) &&
          (m.age == 0 || Gpu::peek(p_.mailbox->flags.matched + m.slot) != first_launch_of(i));
      Gpu::share(shared_.is_open + i, is_open);
      Gpu::share(shared_.posted + i, uint64_t{0});
      if (is_new_local_send(m)) post(i);
    });
    // Without blocks of a collective, nobody else counts the launch for them.
    Gpu::each_thread(p_.first_block == 0 ? kMaxBlocks : 0, [&](unsigned block) {
      SharedLaunch<Gpu>(p_).report(block, table_.launch, true);
    });
  }

  CONVOY_KERNEL_PART bool turn() {
    if (has_posted_) {
      typename Base::Findings found;
      each_message([&](unsigned i) { look(i, found); });
      if (!Gpu::any(found.has_work)) {
        bool is_unheard = false;
        Gpu::each_thread(p_.announces ? 1 : 0, [&](unsigned) {
          is_unheard = Gpu::peek(&p_.proxy->acknowledged) != table_.launch;
        });
        return !Base::is_time_to_leave(found, !Gpu::any(is_unheard)) || Base::leave();
      }
      Gpu::acquire(found.has_polled);
      Base::note_progress();
      each_message(
          [&](unsigned i) { Gpu::share(shared_.found + i, shared_.is_open[i] ? find(i) : kNone); });
      Gpu::barrier();
      each_message([&](unsigned i) { take(i); });
    }
    Gpu::barrier();
    each_message([&](unsigned i) { signal(i); });
    has_posted_ = true;
    return true;
  }

 private:
  static constexpr uint16_t kNone = UINT16_MAX;
  static constexpr unsigned kEntryBits = 8;

  static CONVOY_KERNEL_PART bool is_new_local_send(const QueuedMessage& m) {
    return m.age == 0 && m.is(QueuedMessage::kSend) && !m.is(QueuedMessage::kRemote);
  }
  CONVOY_KERNEL_PART Mailbox* mailbox_of(unsigned member) const {
    return load(p_.mailbox->members[member]);
  }

  CONVOY_KERNEL_PART void post(unsigned i) const {
    const QueuedMessage& m = message(i);
    store(mailbox_of(m.peer)->envelopes[p_.member][m.entry],
          Envelope{table_.launch, m.bytes, m.buffer, m.tag, static_cast<uint8_t>(i), m.slot,
                   m.chunk_bits, m.lanes, 0});
  }

  CONVOY_KERNEL_PART void look(unsigned i, typename Base::Findings& found) const {
    if (!shared_.is_open[i]) return;
    Base::note_unfinished(i, found);
    const uint64_t posted = Gpu::poll(p_.mailbox->posted + message(i).peer);
    found.has_polled = true;
    if (posted == shared_.posted[i]) return;
    Gpu::share(shared_.posted + i, posted);
    found.has_work = true;
  }

  // Of the peer's sends with this tag that are still to be had, the later has the higher number. It
  // is 0 for any other.
  CONVOY_KERNEL_PART uint64_t seniority(unsigned i, unsigned entry) const {
    const QueuedMessage& m = message(i);
    const Envelope& theirs = p_.mailbox->envelopes[m.peer][entry];
    const uint64_t launch = load(theirs.launch);
    const bool is_there = launch <= shared_.posted[i] >> kEntryBits &&
                          launch != load(p_.mailbox->taken[m.peer][entry]) &&
                          load(theirs.tag) == m.tag;
    return is_there ? launch << kEntryBits | load(theirs.order) : 0;
  }

  // The k-th open receive of a peer and tag gets the k-th send.
  CONVOY_KERNEL_PART uint16_t find(unsigned i) const {
    const unsigned entries = shared_.posted[i] % (1U << kEntryBits) + 1;
    uint64_t passed = 0;
    uint16_t found = kNone;
    CONVOY_ROLLED
    for (unsigned earlier = 0; earlier <= i; ++earlier) {
      if (!shared_.is_open[earlier] || message(earlier).peer != message(i).peer ||
          message(earlier).tag != message(i).tag) {
        continue;
      }
      uint64_t next = UINT64_MAX;
      CONVOY_ROLLED
      for (unsigned entry = 0; entry < entries; ++entry) {
        const uint64_t number = seniority(i, entry);
        if (number <= passed || number >= next) continue;
        next = number;
        found = entry;
      }
      if (next == UINT64_MAX) return kNone;
      passed = next;
    }
    return found;
  }

  // A receive that is too short stays open, until the host has ended the kernel.
  CONVOY_KERNEL_PART void take(unsigned i) const {
    if (shared_.found[i] == kNone) return;
    const QueuedMessage& m = message(i);
    const Envelope theirs = load(p_.mailbox->envelopes[m.peer][shared_.found[i]]);
    if (theirs.bytes > m.bytes) return Gpu::poke(&all_.enqueued.watch->too_long, m.summary());
    store(p_.mailbox->flags.envelopes[m.slot], theirs);
    store(p_.mailbox->taken[m.peer][shared_.found[i]], theirs.launch);
    Gpu::share(shared_.is_open + i, false);
  }

  CONVOY_KERNEL_PART void signal(unsigned i) const {
    const QueuedMessage& m = message(i);
    const bool announces = !has_posted_ && p_.announces && i == 0;
    const bool has_news =
        has_posted_ ? shared_.found[i] != kNone && !shared_.is_open[i] : is_new_local_send(m);
    if (!has_news && !announces) return;
    if (announces) {
      Gpu::poke(&p_.proxy->table, reinterpret_cast<uint64_t>(p_.table));
      Gpu::poke(&p_.proxy->count, p_.count);
    }
    Gpu::release();
    if (announces) Gpu::poke(&p_.proxy->announced, table_.launch);
    if (!has_news) return;
    if (has_posted_) return Gpu::poke(p_.mailbox->flags.matched + m.slot, first_launch_of(i));
    Gpu::poke(mailbox_of(m.peer)->posted + p_.member, table_.launch << kEntryBits | m.last_entry);
  }

  Shared& shared_;
  bool has_posted_ = false;
};

}  // namespace convoy::gpu
