#include "engine/enqueue/pending_messages.h"

#include "base/bytes.h"
#include "gpu/kernels/ll.h"

namespace convoy::engine {
namespace {

using gpu::QueuedMessage;

uint8_t take_first(std::bitset<PendingMessages::kMost>& taken) {
  unsigned first = 0;
  while (taken[first]) ++first;
  taken.set(first);
  return first;
}

}  // namespace

PendingMessages::PendingMessages(const coll::Cluster& cluster, int rank, const Room& room)
    : cluster_(cluster),
      node_(cluster.node_of(rank)),
      copiers_(room.copiers),
      send_buffers_(room.send_buffers - kOwnBuffers),
      net_buffers_(room.net_buffers - kOwnBuffers) {}

bool PendingMessages::is_local_send(const QueuedMessage& m) {
  return m.is(QueuedMessage::kSend) && !m.is(QueuedMessage::kRemote);
}

bool PendingMessages::any_awaited() const {
  return std::any_of(entries_.begin(), entries_.end(),
                     [](const Entry& entry) { return entry.call->is_awaited; });
}

void PendingMessages::add(const QueuedCall& call, const QueuedCall::Message& message,
                          const gpu::MoveEnd& data) {
  const bool is_remote = cluster_.node_of(message.peer) != node_;
  const uint64_t low_bits = message.data.low_bits() | gpu::kPayloadBytes;
  QueuedMessage m{};
  m.data = data;
  m.bytes = message.bytes;
  m.tag = message.tag;
  m.peer = is_remote ? message.peer : cluster_.index_of(message.peer);
  m.grain = low_bits & -low_bits;
  m.traits =
      (message.is_send ? QueuedMessage::kSend : 0) | (is_remote ? QueuedMessage::kRemote : 0);
  entries_.push_back({m, &call, false});
}

// A receive within the node has no buffer, and only its lanes count.
void PendingMessages::give_buffer(QueuedMessage& m, uint64_t share) {
  // One block moves that much in about the time of a signal.
  constexpr uint64_t kLeastLane = 16 * kKiB;
  constexpr uint64_t kLargestChunk = 256 * kKiB;
  constexpr uint64_t kLeastChunk = uint64_t{1} << kLeastChunkBits;
  const uint64_t most_lanes =
      std::min<uint64_t>(QueuedMessage::kMaxLanes, power_of_two_from(copiers_ + 1) / 2);
  const auto lanes_for = [&](uint64_t bytes) {
    return std::clamp<uint64_t>(bytes / kLeastLane, 1, most_lanes);
  };
  uint64_t bytes =
      std::min(power_of_two_from(std::max(m.bytes, kLeastChunk)), most_lanes * kLargestChunk);
  m.buffer = m.slot << kLeastChunkBits;
  if (m.is(QueuedMessage::kSend | QueuedMessage::kRemote)) {
    for (; bytes > kLeastChunk; bytes /= 2) {
      const std::optional<uint64_t> start = bytes <= share ? pool_of(m).take(bytes) : std::nullopt;
      if (!start) continue;
      m.buffer = kOwnBuffers + *start;
      break;
    }
    if (m.bytes / (bytes / lanes_for(bytes)) >= (1U << gpu::MessageFlags::kChunkBits) - 1)
      fail("a message of ", m.bytes, " bytes is too long for the buffers that are free");
  }
  m.lanes = lanes_for(bytes);
  m.chunk_bits = __builtin_ctzll(bytes / m.lanes);
}

void PendingMessages::place_new_ones() {
  const auto wants_buffer = [](const QueuedMessage& m) {
    return m.is(QueuedMessage::kSend | QueuedMessage::kRemote) && m.bytes > uint64_t{1}
                                                                                << kLeastChunkBits;
  };
  std::array<uint64_t, 2> wanting{};  // within the node, and beyond
  for (const Entry& entry : entries_) {
    if (!entry.is_placed && wants_buffer(entry.message))
      ++wanting[entry.message.is(QueuedMessage::kRemote) ? 1 : 0];
  }
  unsigned copier = 0;
  for (Entry& entry : entries_) {
    if (std::exchange(entry.is_placed, true)) continue;
    QueuedMessage& m = entry.message;
    m.slot = take_first(slots_);
    if (is_local_send(m)) m.entry = take_first(envelopes_[m.peer]);
    give_buffer(m, wants_buffer(m)
                       ? pool_of(m).total() / wanting[m.is(QueuedMessage::kRemote) ? 1 : 0]--
                       : 0);
    m.first_copier = copier;
    copier = (copier + m.lanes) % copiers_;
  }
}

const std::vector<char>& PendingMessages::write_table(gpu::MessageParameters& parameters) {
  place_new_ones();
  std::array<uint8_t, gpu::Mailbox::kMembers> last_entries{};
  for (const Entry& entry : entries_) {
    const QueuedMessage& m = entry.message;
    if (is_local_send(m)) last_entries[m.peer] = std::max(last_entries[m.peer], m.entry);
  }
  table_.clear();
  parameters.count = entries_.size();
  for (const Entry& entry : entries_) {
    QueuedMessage m = entry.message;
    const bool is_awaited = parameters.ends_with_messages && entry.call->is_awaited;
    if (is_awaited) m.traits |= QueuedMessage::kAwaited;
    if (is_local_send(m)) m.last_entry = last_entries[m.peer];
    if (m.age > 0) ++parameters.carried;
    if (!is_awaited || parameters.ends_with_collective) ++parameters.unawaited;
    parameters.announces |= m.age == 0 && m.is(QueuedMessage::kRemote);
    append(table_, &m, 1);
  }
  return table_;
}

void PendingMessages::release(const QueuedMessage& m) {
  slots_.reset(m.slot);
  if (is_local_send(m)) envelopes_[m.peer].reset(m.entry);
  if (m.buffer >= kOwnBuffers)
    pool_of(m).give_back(m.buffer - kOwnBuffers, uint64_t{m.lanes} << m.chunk_bits);
}

void PendingMessages::withdraw(const QueuedCall& call) {
  for (; !entries_.empty() && entries_.back().call == &call; entries_.pop_back()) {
    if (entries_.back().is_placed) release(entries_.back().message);
  }
}

void PendingMessages::note_launch(const gpu::MessageParameters& parameters) {
  const bool completes = parameters.ends_with_messages && !parameters.ends_with_collective;
  auto kept = entries_.begin();
  for (Entry& entry : entries_) {
    ++entry.message.age;
    if (completes && entry.call->is_awaited) {
      release(entry.message);
    } else {
      *kept++ = entry;
    }
  }
  entries_.erase(kept, entries_.end());
}

}  // namespace convoy::engine
