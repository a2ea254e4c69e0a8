#pragma once

#include <bitset>

#include "base/free_ranges.h"
#include "coll/cluster.h"
#include "engine/enqueue/queued_call.h"
#include "gpu/kernels/mailbox.h"

namespace convoy::engine {

// The queued messages that have been started and not waited for, and the table of them that each
// launch gets. Launches run in order, so a slot or buffer is free as soon as its wait is queued.
class PendingMessages {
 public:
  static constexpr unsigned kMost = gpu::QueuedMessage::kMaxPending;
  // Each slot has a buffer of its own, so that no message ever waits for another's. The rest of
  // the memory is shared out.
  static constexpr unsigned kLeastChunkBits = 12;
  static constexpr uint64_t kOwnBuffers = uint64_t{kMost} << kLeastChunkBits;

  struct Room {
    uint64_t send_buffers;  // bytes, for the node
    uint64_t net_buffers;
    unsigned copiers;
  };
  PendingMessages(const coll::Cluster& cluster, int rank, const Room& room);

  size_t size() const { return entries_.size(); }
  bool any_awaited() const;
  // The call must last until its wait is over.
  void add(const QueuedCall& call, const QueuedCall::Message& message, const gpu::MoveEnd& data);
  // For the latest call, if no launch has served it.
  void withdraw(const QueuedCall& call);

  // For the next launch, whose `ends_with_` parameters are set. It sets the counts.
  const std::vector<char>& write_table(gpu::MessageParameters& parameters);
  // Once that launch is in the stream.
  void note_launch(const gpu::MessageParameters& parameters);

 private:
  struct Entry {
    gpu::QueuedMessage message;
    const QueuedCall* call;
    bool is_placed;
  };

  static bool is_local_send(const gpu::QueuedMessage& m);
  FreeRanges& pool_of(const gpu::QueuedMessage& m) {
    return m.is(m.kRemote) ? net_buffers_ : send_buffers_;
  }
  void place_new_ones();
  void give_buffer(gpu::QueuedMessage& m, uint64_t share);
  void release(const gpu::QueuedMessage& m);

  const coll::Cluster& cluster_;
  int node_;
  unsigned copiers_;
  FreeRanges send_buffers_;
  FreeRanges net_buffers_;
  std::vector<Entry> entries_;  // in the order of their starts
  std::bitset<kMost> slots_;
  std::array<std::bitset<kMost>, gpu::Mailbox::kMembers> envelopes_;  // in use at each member
  std::vector<char> table_;
};

}  // namespace convoy::engine
