// What the processes of a node share for messages between their GPUs. In place of such a message,
// MPI carries a marker, and so still does all the matching. The marker names a note on the board.
#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "engine/call/outcome.h"
#include "gpu/layout.h"
#include "transport/peer_memory/device_scratch.h"
#include "transport/process_mark.h"
#include "transport/shared_segment.h"

namespace convoy::engine {

// A shorter message is staged.
constexpr uint64_t kLeastPulled = 64 * kKiB;
// A shorter receive cannot take a marker, and so costs nothing. MPIs send this much eagerly, and
// few programs send exactly this much. It is a whole number of elements of every predefined type,
// pairs too, since MPICH 5 aborts on a part of one.
constexpr uint64_t kMarkerBytes = 7 * 480;

// How a marker begins.
struct Marker {
  uint64_t seal;
  uint64_t serial;
  uint32_t sender;
  uint32_t note;
};

// Whom a message is for, or from.
struct Address {
  static constexpr int kAny = -1;

  int member;
  uint64_t comm;
  int tag;

  bool operator<(const Address& other) const {
    return std::tie(member, comm, tag) < std::tie(other.member, other.comm, other.tag);
  }
};

// The sender packs the message piece by piece into a ring in its outbox, and the receiver pulls it
// from there. If that cannot be, the sender spills all of it into shared host memory.
struct alignas(kCacheLine) Note {
  // Either end may leave `posted`, whichever is first. Only the receiver says `done`.
  enum class State : uint8_t { posted, pulling, wants_spill, spilling, spilled, done, failed };

  bool leave(State from, State to) { return state.compare_exchange_strong(from, to); }
  uint64_t pieces() const { return divide_up(bytes, piece_bytes); }
  uint64_t place_of(uint64_t piece) const { return ring + piece % ring_pieces * piece_bytes; }

  std::atomic<State> state;
  std::atomic<int> unclaimed_by;  // the receiver plus 1, until it has seen the marker; set last
  std::atomic<Reason> why_spilled;
  std::atomic<bool> precedes_lookalike;  // a true message of a marker's length has followed it
  bool is_probed;                        // by a matched probe
  uint64_t serial;
  uint64_t comm;
  int tag;
  uint64_t bytes;
  uint64_t piece_bytes;
  uint64_t ring_pieces;
  uint64_t ring;   // in the outbox
  uint64_t spill;  // in the sender's room for that
  transport::ScratchExport outbox;
  // In place of an outbox, for a message to the same process. It is ready once `packed` is 1.
  gpu::Operand source;
  gpu::Device* device;

  alignas(kCacheLine) std::atomic<uint64_t> packed;  // pieces
  alignas(kCacheLine) std::atomic<uint64_t> pulled;
};

// One process's part of the board.
struct Desk {
  static constexpr int kMaxMembers = 256;
  static constexpr uint32_t kNotes = 256;
  static constexpr uint64_t kSpillBytes = 2 * kGiB;  // whose pages cost nothing until they are used

  transport::ProcessMark process;
  bool is_threaded;
  transport::SharedSegment::Address spill;
  std::atomic<Reason> refusal;                            // of all notes
  std::array<std::atomic<Reason>, kMaxMembers> refusals;  // by sender
  // Receives that are pending with no thread to look for their markers.
  alignas(kCacheLine) std::atomic<int> unattended;
  alignas(kCacheLine) std::atomic<int> unclaimed;  // notes for it
  std::array<Note, kNotes> notes;                  // from it
};

class Board {
 public:
  // `members` are their ranks in MPI_COMM_WORLD, in rising order.
  Board(std::unique_ptr<transport::SharedSegment> segment, std::vector<int> members, int world_rank)
      : segment_(std::move(segment)), members_(std::move(members)), own_(*member_of(world_rank)) {}

  int own() const { return own_; }
  Desk& desk(int member) const { return reinterpret_cast<Desk*>(segment_->data())[member]; }
  Desk& own_desk() const { return desk(own_); }
  std::optional<int> member_of(int world_rank) const {
    const auto found = std::lower_bound(members_.begin(), members_.end(), world_rank);
    if (found == members_.end() || *found != world_rank) return std::nullopt;
    return static_cast<int>(found - members_.begin());
  }
  int world_rank_of(int member) const { return members_[member]; }

  Marker marker_for(uint64_t serial, uint32_t sender, uint32_t note) const {
    return {mix(mix(mix(segment_->address().nonce, serial), sender), note), serial, sender, note};
  }
  // Null unless these bytes are a whole marker, whose note is for this process and unclaimed.
  Note* note_of(const Marker& marker) const {
    if (marker.sender >= members_.size() || marker.note >= Desk::kNotes ||
        marker.seal != marker_for(marker.serial, marker.sender, marker.note).seal) {
      return nullptr;
    }
    Note& note = desk(static_cast<int>(marker.sender)).notes[marker.note];
    return note.unclaimed_by == own_ + 1 && note.serial == marker.serial ? &note : nullptr;
  }

 private:
  std::unique_ptr<transport::SharedSegment> segment_;
  std::vector<int> members_;
  int own_;
};

}  // namespace convoy::engine
