// A block that copies the chunks of queued messages: those of a send into its buffer, and those of
// a receive out of the buffer of its send. It has at most one lane of each message.
#pragma once

#include "gpu/kernels/gaps.h"
#include "gpu/kernels/message_block.h"

namespace convoy::gpu {

template <class Gpu>
class ChunkCopier : MessageBlock<Gpu> {
  using Base = MessageBlock<Gpu>;
  using Base::each_message, Base::first_launch_of, Base::load, Base::message, Base::store;
  using Base::p_;

  enum class Stage : uint8_t { over, unmatched, matched, waiting, ready };

 public:
  struct Lane {
    char* ends[2];    // from and to, for a chunk that is ready
    uint64_t launch;  // these three are the send's
    uint8_t slot;
    uint8_t lanes;
    Stage stage;
    uint32_t chunk;  // the next
  };
  // Once a receive has been matched, its message has the bytes, buffer and chunks of the send.
  struct Shared {
    typename Base::Table table;
    Lane lanes[QueuedMessage::kMaxPending];
  };

  CONVOY_KERNEL_PART ChunkCopier(const RunParameters& parameters, Shared& shared)
      : Base(parameters, shared.table), shared_(shared) {}

  CONVOY_KERNEL_PART bool turn() {
    if (!has_begun_) {
      each_message([&](unsigned i) { begin(i); });
      has_begun_ = true;
    }
    Gpu::barrier();
    typename Base::Findings found;
    each_message([&](unsigned i) { look(i, found); });
    if (!Gpu::any(found.has_work)) {
      if (!Base::is_time_to_leave(found)) return true;
      each_message([&](unsigned i) { keep_place(i); });
      return Base::leave();
    }
    Gpu::acquire(found.has_polled);
    Base::note_progress();
    CONVOY_ROLLED
    for (unsigned i = 0; i < Base::count(); ++i) {
      if (shared_.lanes[i].stage == Stage::ready) copy_chunk(i);
    }
    Gpu::barrier();
    each_message([&](unsigned i) {
      if (shared_.lanes[i].stage == Stage::ready) pass_chunk(i);
      if (shared_.lanes[i].stage == Stage::matched) read_envelope(i);
    });
    return true;
  }

 private:
  CONVOY_KERNEL_PART unsigned lane_of(const QueuedMessage& m) const {
    const unsigned own = Base::number() - 1;
    return own >= m.first_copier ? own - m.first_copier
                                 : own + (Gpu::blocks() - p_.first_block - 1) - m.first_copier;
  }
  // Where the send's buffer and flags are.
  CONVOY_KERNEL_PART Mailbox* senders_mailbox(const QueuedMessage& m) const {
    return m.is(QueuedMessage::kSend) ? p_.mailbox : load(p_.mailbox->members[m.peer]);
  }
  CONVOY_KERNEL_PART MessageFlags& senders_flags(const QueuedMessage& m) const {
    return m.is(QueuedMessage::kRemote) ? p_.proxy->flags : senders_mailbox(m)->flags;
  }
  CONVOY_KERNEL_PART MessageFlags& own_flags(const QueuedMessage& m) const {
    return m.is(QueuedMessage::kRemote) ? p_.proxy->flags : p_.mailbox->flags;
  }
  CONVOY_KERNEL_PART uint64_t bytes_before(unsigned i) const {
    return uint64_t{shared_.lanes[i].chunk} << message(i).chunk_bits;
  }
  // A message has a power of two of lanes.
  static CONVOY_KERNEL_PART unsigned place_in_buffer(const Lane& lane) {
    return lane.chunk & (lane.lanes - 1U);
  }

  CONVOY_KERNEL_PART void begin(unsigned i) const {
    const QueuedMessage& m = message(i);
    Lane& lane = shared_.lanes[i];
    const uint32_t own = lane_of(m);
    const uint32_t chunk = own >= m.lanes ? kOver
                           : m.age == 0   ? own
                                          : load(p_.mailbox->next_chunks[m.slot][own]);
    Gpu::share(&lane.launch, first_launch_of(i));
    Gpu::share(&lane.slot, m.slot);
    Gpu::share(&lane.lanes, m.lanes);
    Gpu::share(&lane.chunk, chunk);
    Gpu::share(&lane.stage, chunk == kOver               ? Stage::over
                            : m.is(QueuedMessage::kSend) ? Stage::waiting
                                                         : Stage::unmatched);
  }

  CONVOY_KERNEL_PART void keep_place(unsigned i) const {
    const QueuedMessage& m = message(i);
    const Lane& lane = shared_.lanes[i];
    if ((m.is(QueuedMessage::kAwaited) && !p_.ends_with_collective) || lane_of(m) >= m.lanes)
      return;
    store(p_.mailbox->next_chunks[m.slot][lane_of(m)],
          lane.stage == Stage::over ? kOver : lane.chunk);
  }

  CONVOY_KERNEL_PART Stage next_stage(unsigned i) const {
    const QueuedMessage& m = message(i);
    const Lane& lane = shared_.lanes[i];
    if (lane.stage == Stage::unmatched)
      return Gpu::poll(own_flags(m).matched + m.slot) == lane.launch ? Stage::matched
                                                                     : Stage::unmatched;
    const bool has_chunk = lane.chunk == 0 || bytes_before(i) < m.bytes;
    // A send is over only when its buffer is free again.
    if (m.is(QueuedMessage::kSend)) {
      const bool is_free = lane.chunk < lane.lanes ||
                           Gpu::poll(senders_flags(m).read[lane.slot] + place_in_buffer(lane)) >=
                               MessageFlags::count(lane.launch, lane.chunk - lane.lanes + 1);
      return !is_free ? Stage::waiting : has_chunk ? Stage::ready : Stage::over;
    }
    if (!has_chunk) return Stage::over;
    return Gpu::poll(senders_flags(m).written[lane.slot] + place_in_buffer(lane)) >=
                   MessageFlags::count(lane.launch, lane.chunk + 1)
               ? Stage::ready
               : Stage::waiting;
  }

  CONVOY_KERNEL_PART void look(unsigned i, typename Base::Findings& found) const {
    const QueuedMessage& m = message(i);
    Lane& lane = shared_.lanes[i];
    if (lane.stage == Stage::over) return;
    const Stage stage = next_stage(i);
    Gpu::share(&lane.stage, stage);
    found.has_polled = true;
    found.has_work |= stage == Stage::matched || stage == Stage::ready;
    if (stage != Stage::over) Base::note_unfinished(i, found);
    if (stage != Stage::ready) return;
    char* buffers = m.is(QueuedMessage::kRemote) ? p_.net_buffers
                                                 : reinterpret_cast<char*>(senders_mailbox(m) + 1);
    const unsigned own = m.is(QueuedMessage::kSend) ? 0 : 1;
    Gpu::share(lane.ends + own, m.data.address + (m.data.table == nullptr ? bytes_before(i) : 0));
    Gpu::share(lane.ends + (1 - own), buffers + m.buffer + (place_in_buffer(lane) << m.chunk_bits));
  }

  CONVOY_KERNEL_PART void copy_chunk(unsigned i) const {
    const QueuedMessage& m = message(i);
    const uint64_t left = m.bytes - bytes_before(i);
    const uint64_t chunk = uint64_t{1} << m.chunk_bits;
    const Stretch s{shared_.lanes[i].ends, nullptr, 1, 1, 0, left < chunk ? left : chunk};
    // Small ones thus go to different warps.
    const Team team{kThreadsPerBlock, i * kWarp};
    if (m.data.table == nullptr) return copy<Gpu>(team, s);
    // A message may end within an element of its receive.
    const auto bits = static_cast<unsigned>(m.bytes) | m.grain;
    copy_with_gaps<Gpu>(team, s, bits & (0U - bits), 0, [&](unsigned end) {
      const bool is_own = end == (m.is(QueuedMessage::kSend) ? 0U : 1U);
      return MoveEnd{s.operands[end], is_own ? m.data.table : nullptr, m.data.lists,
                     m.data.packed + bytes_before(i)};
    });
  }

  CONVOY_KERNEL_PART void pass_chunk(unsigned i) const {
    const QueuedMessage& m = message(i);
    Lane& lane = shared_.lanes[i];
    MessageFlags& flags = senders_flags(m);
    Gpu::release();
    Gpu::poke((m.is(QueuedMessage::kSend) ? flags.written : flags.read)[lane.slot] +
                  place_in_buffer(lane),
              MessageFlags::count(lane.launch, lane.chunk + 1));
    Gpu::share(&lane.chunk, lane.chunk + m.lanes);
    Gpu::share(&lane.stage, Stage::waiting);
  }

  CONVOY_KERNEL_PART void read_envelope(unsigned i) const {
    QueuedMessage& m = message(i);
    Lane& lane = shared_.lanes[i];
    const Envelope send = load(own_flags(m).envelopes[m.slot]);
    Gpu::share(&m.bytes, send.bytes);
    Gpu::share(&m.buffer, send.buffer);
    Gpu::share(&m.chunk_bits, send.chunk_bits);
    Gpu::share(&lane.launch, send.launch);
    Gpu::share(&lane.slot, send.slot);
    Gpu::share(&lane.lanes, send.lanes);
    Gpu::share(&lane.stage, Stage::waiting);
  }

  static constexpr uint32_t kOver = UINT32_MAX;

  Shared& shared_;
  bool has_begun_ = false;
};

}  // namespace convoy::gpu
