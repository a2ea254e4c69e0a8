#include "engine/message/transfer.h"

#include <utility>

#include "base/log.h"
#include "gpu/host/host_queue.h"

namespace convoy::engine {

using NoteState = Note::State;

void Transfer::queue_piece(gpu::GpuQueue& queue, const gpu::Operand& to, const gpu::Operand& from,
                           uint64_t bytes) {
  work_.clear();
  work_.add_copy(to, from, bytes);
  queue.run(work_);
  tickets_.push_back(queue.mark());
  ++queued_;
}

bool Transfer::retire(gpu::GpuQueue& queue, std::atomic<uint64_t>& finished) {
  if (tickets_.empty() || !queue.reached(tickets_.front())) return false;
  tickets_.pop_front();
  ++finished;
  return true;
}

Reason Sending::post(uint32_t note, uint64_t serial, const Address& to) {
  gpu::Device& device = *buffer_.place.device;
  queues_ = outboxes_.queues_of(device);
  const std::optional<uint64_t> spill = outboxes_.take_spill_room(buffer_.bytes);
  if (!spill) return Reason::no_outbox;
  const bool is_to_self = to.member == board_.own();
  ring_ = is_to_self ? Outboxes::Ring{nullptr, 0, buffer_.bytes, 1}
                     : outboxes_.take_ring(device, buffer_.bytes);
  if (!is_to_self && !ring_.outbox) {
    outboxes_.give_back_spill_room(*spill, buffer_.bytes);
    return Reason::no_outbox;
  }
  peer_ = to.member;
  note_ = &board_.own_desk().notes[note];
  note_->state = NoteState::posted;
  note_->precedes_lookalike = note_->is_probed = false;
  note_->serial = serial;
  note_->comm = to.comm;
  note_->tag = to.tag;
  note_->bytes = buffer_.bytes;
  note_->piece_bytes = ring_.piece_bytes;
  note_->ring_pieces = ring_.pieces;
  note_->ring = ring_.start;
  note_->spill = *spill;
  if (ring_.outbox) note_->outbox = ring_.outbox->exported;
  note_->source = buffer_.data;
  note_->device = &device;
  note_->packed = note_->pulled = 0;
  note_->unclaimed_by = to.member + 1;
  return Reason::none;
}

bool Sending::pack() {
  if (!ring_.outbox) return note_->packed.exchange(1) == 0;
  const uint64_t end = std::min(note_->pieces(), note_->pulled + ring_.pieces);
  if (queued_ == end) return false;
  while (queued_ < end) {
    const uint64_t start = queued_ * ring_.piece_bytes;
    queue_piece(*queues_->packing,
                {transport::address_of(ring_.outbox->chunk) + note_->place_of(queued_)},
                buffer_.data.after(start), std::min(ring_.piece_bytes, buffer_.bytes - start));
  }
  return true;
}

// MPI lets a send end once it is matched, whatever the receiver does then. The sender cannot tell
// that from a receiver that is late, for which a spill is small change beside such a wait.
bool Sending::is_overdue() {
  using namespace std::chrono_literals;
  const Clock::time_point now = Clock::now();
  if (!awaited_since_) awaited_since_ = now;
  return now - *awaited_since_ > (board_.desk(peer_).unattended > 0 ? 1ms : 500ms);
}

bool Sending::advance(bool is_awaited) {
  bool moved = retire(*queues_->packing, note_->packed);
  if (copier_ && copier_->is_finished()) {
    copier_.reset();
    note_->leave(NoteState::spilling, NoteState::spilled);
  }
  const NoteState state = note_->state;
  if (state == NoteState::spilled || state == NoteState::done) {
    done_ = tickets_.empty() && !copier_;
    return moved || done_;
  }
  if (state == NoteState::spilling || !entry_.passed()) return moved;
  if (state != NoteState::wants_spill) moved |= pack();
  const bool spills =
      state == NoteState::wants_spill || (state == NoteState::posted && is_awaited && is_overdue());
  if (!spills || !note_->leave(state, NoteState::spilling)) return moved;
  if (state == NoteState::posted) note_->why_spilled = Reason::receiver_absent;
  detour_ = note_->why_spilled;
  copier_.emplace().download({outboxes_.spill_room_of(board_.own()) + note_->spill}, buffer_.data,
                             buffer_.bytes);
  return true;
}

// After a failure, a GPU may yet use the ring.
bool Sending::release() {
  if (!failure().empty()) return false;
  if (ring_.outbox) std::exchange(ring_, {}).give_back();
  queues_.reset();
  if (note_->state != NoteState::done) return false;
  outboxes_.give_back_spill_room(note_->spill, buffer_.bytes);
  return true;
}

bool Receiving::claim() {
  Marker marker{};
  gpu::copy_on_host({reinterpret_cast<char*>(&marker)}, landing_, sizeof marker);
  note_ = board_.note_of(marker);
  if (note_ == nullptr) return false;
  peer_ = static_cast<int>(marker.sender);
  bytes_ = note_->bytes;
  note_->unclaimed_by = 0;
  --board_.own_desk().unclaimed;
  return true;
}

bool Receiving::ask_for_spill(Reason reason) {
  note_->why_spilled = reason;
  note_->leave(NoteState::posted, NoteState::wants_spill);
  return true;
}

// It commits the sender to waiting, and so comes only when nothing else can hold this end up.
bool Receiving::begin() {
  gpu::Device* device = buffer_.place.device;
  const bool is_from_self = peer_ == board_.own();
  if (!buffer_.place.on_one_device() || (is_from_self && note_->device != device))
    return ask_for_spill(Reason::mixed_memory);
  if (!queues_) queues_ = outboxes_.queues_of(*device);
  if (!is_from_self && !outbox_) outbox_ = outboxes_.open(*device, note_->outbox);
  if (note_->packed == 0 || (outbox_ && !outbox_->finish_trial(*queues_->pulling))) return false;
  if (outbox_ && outbox_->detour().reason != Reason::none) {
    const auto& [reason, notice] = outbox_->detour();
    if (!notice.empty()) say_once(notice);
    board_.own_desk().refusals[peer_] = reason;
    return ask_for_spill(reason);
  }
  return entry_.passed() && note_->leave(NoteState::posted, NoteState::pulling) && pull();
}

bool Receiving::pull() {
  gpu::GpuQueue& queue = *queues_->pulling;
  bool moved = retire(queue, note_->pulled);
  const uint64_t pieces = divide_up(wanted(), note_->piece_bytes);
  for (; queued_ < std::min<uint64_t>(pieces, note_->packed); moved = true) {
    const uint64_t start = queued_ * note_->piece_bytes;
    queue_piece(
        queue, buffer_.data.after(start),
        outbox_ ? gpu::Operand{outbox_->address() + note_->place_of(queued_)} : note_->source,
        std::min(note_->piece_bytes, wanted() - start));
  }
  return queued_ == pieces && tickets_.empty() ? finish() : moved;
}

bool Receiving::take_spill() {
  if (copier_) return copier_->is_finished() && finish();
  // MPI may still be writing the marker's end there.
  if (!entry_.passed() || (buffer_.place.device == nullptr && !has_arrived)) return false;
  detour_ = note_->why_spilled;
  copier_.emplace().upload(buffer_.data, {outboxes_.spill_room_of(peer_) + note_->spill}, wanted());
  return true;
}

bool Receiving::finish() {
  outbox_.reset();
  queues_.reset();
  copier_.reset();
  note_->state = NoteState::done;
  return done_ = true;
}

bool Receiving::advance(bool /*is_awaited*/) {
  switch (note_->state) {
    case NoteState::posted:
      return begin();
    case NoteState::pulling:
      return pull();
    case NoteState::spilled:
      return take_spill();
    case NoteState::failed:
      fail("the send has failed on world rank ", board_.world_rank_of(peer_));
    default:
      return false;
  }
}

}  // namespace convoy::engine
