#include "engine/message/post_office.h"

#include <thread>
#include <utility>

#include "base/settings.h"

namespace convoy::engine {
namespace {

bool step(Transfer& transfer, bool is_awaited) {
  try {
    return !transfer.done() && transfer.advance(is_awaited);
  } catch (const std::exception& error) {
    transfer.give_up(error.what());
    return true;
  }
}

}  // namespace

const std::atomic<int>* PostOffice::unclaimed_ = nullptr;
std::atomic<bool> PostOffice::takes_notes_ = false;

PostOffice::PostOffice(Board board, transport::PeerMemory& memory, ProgressThread& progress_thread,
                       bool is_threaded)
    : board_(std::move(board)), progress_thread_(progress_thread), outboxes_(board_, memory) {
  Desk& own = board_.own_desk();
  own.process.enter();
  own.is_threaded = is_threaded;
  unclaimed_ = &own.unclaimed;
  takes_notes_ = true;
  if (!settings().messages) refuse_notes(Reason::messages_off);
}

PostOffice::~PostOffice() {
  unclaimed_ = nullptr;
  takes_notes_ = false;
  board_.own_desk().process.leave();
}

// A sender does the same two things in the other order, so one of the two sees the other.
void PostOffice::refuse_notes(Reason reason) {
  board_.own_desk().refusal = reason;
  if (board_.own_desk().unclaimed == 0) takes_notes_ = false;
}

Reason PostOffice::obstacle(const Address& to, uint64_t bytes, bool may_be_probed) const {
  const Desk& theirs = board_.desk(to.member);
  if (theirs.refusal != Reason::none) return theirs.refusal;
  if (const Reason refusal = theirs.refusals[board_.own()]; refusal != Reason::none) return refusal;
  if (!may_be_probed) return Reason::none;
  if (lookalikes_.count(to) > 0) return Reason::like_another_message;
  if (!theirs.is_threaded && !board_.own_desk().is_threaded) return Reason::none;
  // With threads a probe cannot tell which of the notes is first, so any must do.
  for (size_t i = 0; i < senders_.size(); ++i) {
    const Note& note = board_.own_desk().notes[i];
    if (senders_[i] && note.unclaimed_by == to.member + 1 && note.comm == to.comm &&
        note.tag == to.tag && note.bytes != bytes) {
      return Reason::like_another_message;
    }
  }
  return Reason::none;
}

bool PostOffice::have_watched() {
  was_used_ = true;
  if (!std::exchange(is_watched_, true)) has_thread_ = progress_thread_.watch(shared_from_this());
  if (has_thread_ && board_.own_desk().unattended != 0) board_.own_desk().unattended = 0;
  return has_thread_;
}

Reason PostOffice::send(MessageBuffer buffer, const Address& to, bool may_be_probed, Marker& marker,
                        std::shared_ptr<Sending>& sending) {
  const std::lock_guard lock(mutex_);
  std::atomic<int>& unclaimed = board_.desk(to.member).unclaimed;
  const auto post = [&] {
    if (const Reason found = obstacle(to, buffer.bytes, may_be_probed); found != Reason::none)
      return found;
    for (std::shared_ptr<Sending>& earlier : senders_) {
      if (earlier && earlier->done() && earlier->release()) earlier.reset();
    }
    const auto note = static_cast<uint32_t>(std::find(senders_.begin(), senders_.end(), nullptr) -
                                            senders_.begin());
    if (note == Desk::kNotes || !have_watched()) return Reason::no_outbox;
    auto made = std::make_shared<Sending>(board_, outboxes_, std::move(buffer));
    if (const Reason found = made->post(note, ++serials_, to); found != Reason::none) return found;
    marker = board_.marker_for(serials_, board_.own(), note);
    active_.push_back(sending = senders_[note] = std::move(made));
    return Reason::none;
  };
  ++unclaimed;
  const Reason reason = post();
  if (reason == Reason::none) {
    step(*sending, false);
  } else {
    --unclaimed;
  }
  return reason;
}

void PostOffice::note_lookalike(const Address& to) {
  const std::lock_guard lock(mutex_);
  lookalikes_.insert(to);
  for (size_t i = 0; i < senders_.size(); ++i) {
    Note& note = board_.own_desk().notes[i];
    if (senders_[i] && note.comm == to.comm && note.tag == to.tag) note.precedes_lookalike = true;
  }
}

std::shared_ptr<Receiving> PostOffice::expect(MessageBuffer buffer, const gpu::Operand& landing,
                                              const Address& from) {
  const std::lock_guard lock(mutex_);
  // A program without GPU buffers gets no thread.
  if (has_thread_ || (buffer.place.device != nullptr && buffer.bytes >= kLeastPulled))
    have_watched();
  auto receiving = std::make_shared<Receiving>(board_, outboxes_, std::move(buffer), landing, from);
  places_[receiving.get()] = expected_.insert(expected_.end(), receiving);
  if (!has_thread_) board_.own_desk().unattended = static_cast<int>(expected_.size());
  return receiving;
}

void PostOffice::forget(const Receiving& receiving) {
  const auto place = places_.extract(&receiving);
  if (place) expected_.erase(place.mapped());
  if (!has_thread_) board_.own_desk().unattended = static_cast<int>(expected_.size());
}

bool PostOffice::claim(const std::shared_ptr<Receiving>& receiving) {
  if (!receiving->claim()) return false;
  active_.push_back(receiving);
  forget(*receiving);
  return true;
}

bool PostOffice::arrive(const std::shared_ptr<Receiving>& receiving) {
  const std::lock_guard lock(mutex_);
  receiving->has_arrived = true;
  if (!receiving->is_claimed() && !(has_unclaimed_notes() && claim(receiving))) forget(*receiving);
  return receiving->is_claimed();
}

// In the order in which they were sent.
std::vector<Note*> PostOffice::unclaimed_notes(const Address& from) const {
  std::vector<Note*> found;
  for (Note& note : board_.desk(from.member).notes) {
    if (note.unclaimed_by == board_.own() + 1 && note.comm == from.comm && note.tag == from.tag)
      found.push_back(&note);
  }
  std::sort(found.begin(), found.end(),
            [](const Note* a, const Note* b) { return a->serial < b->serial; });
  return found;
}

// The sender posts no note after a lookalike, so the message is that of the first note which no
// receive or matched probe has taken, if there is one.
uint64_t PostOffice::probed_bytes(const Address& from, bool is_matched,
                                  FunctionRef<void(Receiving&)> settle) {
  std::unique_lock lock(mutex_);
  std::vector<Note*> notes = unclaimed_notes(from);
  if (notes.empty()) return kMarkerBytes;
  const uint64_t bytes = notes[0]->bytes;
  const bool any_will_do = std::all_of(notes.begin(), notes.end(), [&](const Note* note) {
    return note->bytes == bytes && !note->precedes_lookalike;
  });
  if (any_will_do && !is_matched) return bytes;

  for (const std::shared_ptr<Receiving>& earlier : Expected(expected_)) {
    const Address& wanted = earlier->from;
    const bool covers = wanted.comm == from.comm &&
                        (wanted.member == Address::kAny || wanted.member == from.member) &&
                        (wanted.tag == Address::kAny || wanted.tag == from.tag);
    // Another thread may be waiting for its request, which must then be left alone.
    if (!covers || earlier->is_claimed() || claim(earlier) || board_.own_desk().is_threaded)
      continue;
    lock.unlock();
    settle(*earlier);
    lock.lock();
  }
  for (Note* note : unclaimed_notes(from)) {
    if (note->is_probed) continue;
    note->is_probed = is_matched;
    return note->bytes;
  }
  return any_will_do ? bytes : kMarkerBytes;
}

void PostOffice::look_for_deaths(Clock::time_point now) {
  next_look_ = now + std::chrono::milliseconds(10);
  for (const std::shared_ptr<Transfer>& transfer : active_) {
    if (transfer->done() ||
        !board_.desk(transfer->peer()).process.has_died(board_.own_desk().process))
      continue;
    transfer->give_up(
        text("the process of world rank ", board_.world_rank_of(transfer->peer()), " has ended"));
  }
}

bool PostOffice::take_steps(bool is_awaited) {
  // A few in turn, so that a poll's time does not grow with the receives that are pending.
  constexpr size_t kLooks = 32;
  for (size_t left = std::min(kLooks, expected_.size()); left > 0 && has_unclaimed_notes();
       --left) {
    expected_.splice(expected_.end(), expected_, expected_.begin());
    claim(std::shared_ptr(expected_.back()));
  }
  bool moved = false;
  for (const std::shared_ptr<Transfer>& transfer : active_) moved |= step(*transfer, is_awaited);
  if (!moved && !active_.empty() && Clock::now() >= next_look_) look_for_deaths(Clock::now());
  const auto is_over = [&](const std::shared_ptr<Transfer>& transfer) {
    if (transfer->done() && !transfer->failure().empty()) failed_.push_back(transfer);
    return transfer->done();
  };
  active_.erase(std::remove_if(active_.begin(), active_.end(), is_over), active_.end());
  return moved;
}

bool PostOffice::advance() {
  attended_.store(true, std::memory_order_relaxed);
  const std::unique_lock lock(mutex_, std::try_to_lock);
  // The other thread may be bound to this very core.
  if (!lock) std::this_thread::yield();
  return lock && take_steps(true);
}

bool PostOffice::advance_unless_attended() {
  if (attended_.exchange(false, std::memory_order_relaxed)) return false;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return false;
  // It stays from one step of the program to the next, since waking it takes a system call.
  const Clock::time_point now = Clock::now();
  if (std::exchange(was_used_, false) || !active_.empty() || !expected_.empty()) {
    last_busy_ = now;
  } else if (now - last_busy_ > std::chrono::milliseconds(100)) {
    progress_thread_.forget(this);
    is_watched_ = false;
  }
  return take_steps(false);
}

bool PostOffice::is_behind_program_stream(Transfer& transfer) {
  const std::lock_guard lock(mutex_);
  return transfer.is_behind_program_stream();
}

void PostOffice::give_up(Transfer& transfer, const std::string& cause) {
  const std::lock_guard lock(mutex_);
  if (!transfer.done()) transfer.give_up(cause);
}

void PostOffice::give_up(const std::string& cause) {
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Transfer>& transfer : active_) {
    if (!transfer->done()) transfer->give_up(cause);
  }
}

void PostOffice::finish(Waiter& waiter) {
  waiter.drive_until(
      [&] {
        const std::lock_guard lock(mutex_);
        return active_.empty();
      },
      [&] { return advance(); });
}

}  // namespace convoy::engine
