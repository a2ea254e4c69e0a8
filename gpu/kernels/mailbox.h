// What the host hands to the blocks of convoy_run that move queued messages, and the memory through
// which those talk. docs/internals/queues.md has the protocol.
#pragma once

#include "gpu/kernels/parameters.h"

namespace convoy::gpu {

// They follow the blocks of the collective. The first matches, and the others copy.
constexpr unsigned kMaxMessageBlocks = 32;
constexpr unsigned kMaxBlocksWithMessages = kMaxBlocks + kMaxMessageBlocks;

// A send or a receive that has been started, and whose wait has not been queued before.
struct QueuedMessage {
  static constexpr unsigned kMaxPending = 256;
  static constexpr unsigned kMaxLanes = 16;
  static constexpr uint8_t kSend = 1;
  static constexpr uint8_t kRemote = 2;
  static constexpr uint8_t kAwaited = 4;
  // Those from here on are of collectives, since no program has such a tag.
  static constexpr uint32_t kFirstOwnTag = 1U << 31U;

  CONVOY_INLINE bool is(uint8_t trait) const { return (traits & trait) != 0; }
  // For an error's text.
  CONVOY_INLINE uint64_t summary() const {
    return uint64_t{1} << 63U | uint64_t{traits} << 60U | uint64_t{peer} << 32U | tag;
  }
  static constexpr QueuedMessage from_summary(uint64_t summary) {
    QueuedMessage message{};
    message.tag = static_cast<uint32_t>(summary);
    message.peer = summary << 4U >> 36U;
    message.traits = summary << 1U >> 61U;
    return message;
  }

  MoveEnd data;
  uint64_t bytes;   // of a receive, the most
  uint32_t buffer;  // where its chunks pass through, in the send buffers or the network's
  uint32_t tag;
  uint32_t peer;       // a member of the node, or the rank of a remote one
  uint32_t age;        // the launches that have served it before
  uint8_t slot;        // its own among the pending ones
  uint8_t entry;       // for a local send, likewise among those to its peer
  uint8_t last_entry;  // that is in use there
  uint8_t chunk_bits;
  uint8_t lanes;         // lane l takes chunk l, and then every so many
  uint8_t first_copier;  // takes lane 0
  uint8_t grain;         // as in a Move
  uint8_t traits;
};

// What a receive learns of its send.
struct alignas(16) Envelope {
  // An empty message has a chunk too, so that both ends know when it has been received.
  CONVOY_INLINE uint32_t chunks() const {
    return bytes == 0 ? 1 : static_cast<uint32_t>((bytes - 1) >> chunk_bits) + 1;
  }

  uint64_t launch;  // the sender's first with it
  uint64_t bytes;
  uint32_t buffer;
  uint32_t tag;
  uint8_t order;  // within that launch
  uint8_t slot;
  uint8_t chunk_bits;
  uint8_t lanes;  // the chunks that its buffer holds
  uint32_t unused;
};

// By slot. A rank has one of these on its GPU for its node, and one on its host for its proxy.
struct MessageFlags {
  static constexpr unsigned kChunkBits = 20;
  // For so many chunks of the message that began in this launch. It only ever rises.
  static constexpr CONVOY_INLINE uint64_t count(uint64_t launch, uint32_t chunks) {
    return launch << kChunkBits | chunks;
  }

  uint64_t matched[QueuedMessage::kMaxPending];  // a receive's first launch, once it has this:
  Envelope envelopes[QueuedMessage::kMaxPending];
  uint64_t written[QueuedMessage::kMaxPending][QueuedMessage::kMaxLanes];  // into the buffer
  uint64_t read[QueuedMessage::kMaxPending][QueuedMessage::kMaxLanes];     // out of it
};

// In device memory, which starts as zeros. The send buffers follow it.
struct alignas(256) Mailbox {
  static constexpr unsigned kMembers = 32;

  Mailbox* members[kMembers];  // as this GPU sees them
  // For each block: twice the number of its latest launch, and 1 if it has done what that waits
  // for.
  uint64_t launches[kMaxBlocksWithMessages];
  uint64_t carried[kMaxMessageBlocks];  // how many messages that launch has left to the next
  uint32_t next_chunks[QueuedMessage::kMaxPending][QueuedMessage::kMaxLanes];  // of those
  MessageFlags flags;

  // From each member: 256 times the launch that has last sent it envelopes, and the last entry.
  uint64_t posted[kMembers];
  Envelope envelopes[kMembers][QueuedMessage::kMaxPending];
  uint64_t taken[kMembers][QueuedMessage::kMaxPending];  // the launch of each that has been matched
};

// In host memory.
struct ProxyMailbox {
  uint64_t announced;  // a launch, once these two are of that:
  uint64_t table;
  uint64_t count;
  alignas(64) uint64_t acknowledged;  // that launch, once the proxy has read its table
  alignas(64) MessageFlags flags;
};

struct MessageParameters {
  Mailbox* mailbox;  // null if the launch is of a collective alone
  ProxyMailbox* proxy;
  char* net_buffers;
  const QueuedMessage* table;  // in host memory, in the order of their starts
  uint32_t first_block;        // the collective has those before it
  uint16_t count;
  uint16_t carried;  // those of them that an earlier launch has left
  uint16_t unawaited;
  uint8_t member;
  bool announces;  // some are new to the proxy
  // The launch may end once the collective is over, or once the awaited messages are.
  bool ends_with_collective;
  bool ends_with_messages;
};

}  // namespace convoy::gpu
