// What the processes of a node share for their messages, and what each knows of those on others.
//
// Messages with one address are received in the order in which they were sent. A sender posts no
// header while a message of the program's that is truly empty is on its way. So the empty messages
// that arrive with an address belong to its descriptors, in their order, for as long as there are
// any.
#pragma once

#include <array>
#include <vector>

#include "bootstrap/bootstrap.h"
#include "p2p/descriptor.h"

namespace convoy::p2p {

// One process's part of the table, in its shared pool. The channels to that process follow it.
struct ControlBlock {
  static constexpr uint32_t kDescriptors = 1024;

  std::atomic<int>& unattended_on_host_from(const Address& from) {
    return unattended_on_host[(from.slot() + 7 * static_cast<size_t>(from.member)) %
                              unattended_on_host.size()];
  }

  std::atomic<bool> takes_headers;
  // Of MPI's, as the shim counts them: the low half is 0 outside a call, and the whole changes with
  // each. Threads may make it miscount.
  alignas(kCacheLine) uint32_t calls;
  // Receives that are pending, and that only a thread of the program can match with a descriptor:
  // those into host memory without a wildcard, and the others.
  alignas(kCacheLine) std::array<std::atomic<int>, 1021> unattended_on_host;
  std::atomic<int> unattended;
  alignas(kCacheLine) std::atomic<int> unclaimed;        // descriptors for it
  std::array<SendDescriptor, kDescriptors> descriptors;  // from it
};

// Counts the messages that MPI carries itself from one process to another. Since addresses share
// slots, a message may seem to be on its way. That costs speed, and nothing else.
struct Traffic {
  struct Tally {
    std::atomic<uint64_t>& of(bool is_empty) { return is_empty ? empty : full; }

    std::atomic<uint64_t> empty;
    std::atomic<uint64_t> full;
  };
  using Tallies = std::array<Tally, Address::kSlots>;

  // Full ones count by a hash, so that one of another address cannot stand in for them.
  static uint64_t weight_of(const Address& address, bool is_empty) {
    return is_empty ? 1 : mix(address.comm, address.tag) | 1U;
  }
  bool has_on_its_way(const Address& address, bool empty) {
    const uint64_t arrived = received[address.slot()].of(empty);
    return sent[address.slot()].of(empty) != arrived;
  }

  alignas(kCacheLine) Tallies sent;
  alignas(kCacheLine) Tallies received;
};

// What one process sends to another of its node.
struct Channel : Traffic {
  std::atomic<Reason> refusal;  // by the receiver, of all send buffers
  // The sender's descriptors, in the order of their headers.
  std::atomic<uint32_t> posted;
  std::array<uint16_t, ControlBlock::kDescriptors> ring;
};

// A process on another node. Of the other end's tallies, a link brings only those of empty
// messages.
struct RemotePeer {
  Traffic to;
  Traffic from;
  std::atomic<bool> has_link;
  std::atomic<bool> may_send_headers;  // it has been told that this process takes them
};

class DescriptorTable {
 public:
  // Collective over the processes of a node. Either all get it or none. It must come
  // before any lease has returned to the pool, since it needs memory that is still zero.
  static std::optional<DescriptorTable> share(const Bootstrap& members, transport::Peers& peers);
  // Without this, it knows of no other node.
  void count_traffic_of_job(int world_size);
  bool reaches_other_nodes() const { return remote_ != nullptr; }

  int own() const { return own_; }
  int size() const { return static_cast<int>(members_.size()); }
  // In rising order.
  const std::vector<int>& world_ranks() const { return members_; }
  int world_rank_of(int member) const {
    return member >= Address::kRemote ? member - Address::kRemote : members_[member];
  }

  // These are for a member on this node.
  bool has_ended(int member) const { return segments_[member]->creator_has_ended(); }
  ControlBlock& block(int member) const { return *blocks_[member]; }
  ControlBlock& own_block() const { return block(own_); }
  Channel& to(int member) const { return reinterpret_cast<Channel*>(blocks_[member] + 1)[own_]; }
  Channel& from(int member) const { return reinterpret_cast<Channel*>(blocks_[own_] + 1)[member]; }
  // And this for one on another. Any thread may call it.
  RemotePeer& remote(int member) const {
    RemotePeer* known = remote_->all[member - Address::kRemote].load(std::memory_order_acquire);
    return known != nullptr ? *known : meet(member);
  }

  Traffic& traffic(const Address& address, bool is_outgoing) const {
    if (!address.is_remote()) return is_outgoing ? to(address.member) : from(address.member);
    return is_outgoing ? remote(address.member).to : remote(address.member).from;
  }

 private:
  struct RemotePeers {
    std::vector<std::atomic<RemotePeer*>> all;  // by world rank
    std::mutex mutex;
    std::list<RemotePeer> met;
  };

  RemotePeer& meet(int member) const;

  std::vector<std::shared_ptr<transport::SharedSegment>> segments_;
  std::vector<ControlBlock*> blocks_;
  std::vector<int> members_;
  int own_ = 0;
  std::shared_ptr<RemotePeers> remote_;
};

}  // namespace convoy::p2p
