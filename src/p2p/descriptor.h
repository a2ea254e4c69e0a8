// In place of a message between GPUs, MPI carries an empty one, its header, and so still does all
// the matching. A descriptor describes the data.
#pragma once

#include <atomic>

#include "base/reason.h"
#include "gpu/memory/layout.h"
#include "transport/peers.h"

namespace convoy::p2p {

// Within a node, a shorter message goes through shared host memory, so that its send is eager.
constexpr uint64_t kLeastPulled = 4 * kKiB;
// Between nodes, a shorter one is staged.
constexpr uint64_t kLeastOverNetwork = 64 * kKiB;

// Whom a message is for, or from.
struct Address {
  static constexpr int kAny = -1;
  // A process of this node is a member below this. Any other is this plus its world rank.
  static constexpr int kRemote = 256;
  // Several addresses share each slot of a tally.
  static constexpr size_t kSlots = 64;

  int member;
  uint64_t comm;
  int tag;

  bool operator<(const Address& other) const {
    return std::tie(member, comm, tag) < std::tie(other.member, other.comm, other.tag);
  }
  bool operator==(const Address& other) const {
    return member == other.member && comm == other.comm && tag == other.tag;
  }
  bool covers(const Address& exact) const {
    return comm == exact.comm && (member == kAny || member == exact.member) &&
           (tag == kAny || tag == exact.tag);
  }
  bool is_exact() const { return member != kAny && tag != kAny; }
  bool is_remote() const { return member >= kRemote; }
  size_t slot() const { return (comm + tag) % kSlots; }
};

// The sender packs the message piece by piece into its send buffer, a ring, and the receiver pulls
// it from there. If that cannot be, the sender copies all of it into shared host memory.
struct alignas(kCacheLine) SendDescriptor {
  // Either end may leave `posted`, whichever is first. Only the receiver says `done`.
  enum class State : uint8_t {
    posted,
    pulling,
    wants_host_copy,
    copying_to_host,
    on_host,
    done,
    failed
  };
  // What MPI has made of the send.
  enum class Header : uint8_t { unsent, sent, refused };

  bool leave(State from, State to) { return state.compare_exchange_strong(from, to); }
  uint64_t pieces() const { return divide_up(bytes, piece_bytes); }
  uint64_t place_of(uint64_t piece) const { return piece % ring_pieces * piece_bytes; }

  std::atomic<State> state;
  std::atomic<Header> header;
  std::atomic<Reason> why_on_host;
  std::atomic<bool> is_claimed;     // by a receive
  std::atomic<bool> is_unattended;  // a receive is waiting that only MPI can match with it
  std::atomic<bool> is_urgent;      // the sender can do nothing until it has been pulled
  uint64_t comm;
  int tag;
  uint64_t bytes;
  transport::SharedLease host_copy;
  // The rest is set once a piece is packed.
  uint64_t piece_bytes;
  uint64_t ring_pieces;
  transport::RemoteLease ring;
  // For a message to the same process, which needs a ring only between two GPUs.
  gpu::Operand source;
  gpu::Device* device;
  const transport::DeviceSlab* slab;
  bool needs_ring;

  alignas(kCacheLine) std::atomic<uint64_t> packed;  // pieces
  alignas(kCacheLine) std::atomic<uint64_t> pulled;
};

}  // namespace convoy::p2p
