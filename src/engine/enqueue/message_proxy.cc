#include "engine/enqueue/message_proxy.h"

namespace convoy::engine {
namespace {

using gpu::MessageFlags;
using gpu::QueuedMessage;
using transport::Channel;

// After one for each slot of a receive.
constexpr int kReadyTopic = Channel::queue_topic(QueuedMessage::kMaxPending);

void raise_flag(uint64_t& flag, uint64_t value) {
  __atomic_store_n(&flag, value, __ATOMIC_RELEASE);
}
bool has_risen(const uint64_t& flag, uint64_t value) {
  return __atomic_load_n(&flag, __ATOMIC_ACQUIRE) >= value;
}

}  // namespace

void MessageProxy::add(const QueuedMessage& message, uint64_t launch) {
  Transfer& added = transfers_.emplace_back(Transfer{message, launch});
  const auto peer = static_cast<int>(message.peer);
  if (message.is(QueuedMessage::kSend)) return receivers_[peer].unmatched.push_back(&added);
  added.ready = {message.bytes, message.tag, message.slot, message.chunk_bits};
  added.stage = Stage::starting;
  added.controls.push_back(
      channel_.receive(peer, Channel::queue_topic(message.slot), &added.start, sizeof(Start)));
  added.controls.push_back(channel_.send(peer, kReadyTopic, &added.ready, sizeof(Ready)));
}

void MessageProxy::begin_send(Transfer& send, const Ready& ready) {
  send.ready = ready;
  send.start = {send.message.bytes, std::min<uint64_t>(send.message.chunk_bits, ready.chunk_bits)};
  // If it is too long, the receiver makes all ranks fail.
  send.stage = send.start.bytes > ready.bytes ? Stage::unmatched : Stage::moving;
  send.controls.push_back(channel_.send(static_cast<int>(send.message.peer),
                                        Channel::queue_topic(ready.slot), &send.start,
                                        sizeof(Start)));
}

bool MessageProxy::match(int rank, Receiver& receiver) {
  if (receiver.unmatched.empty()) return false;
  const size_t before = receiver.unmatched.size();
  const bool has_come = !receiver.awaited.empty() && channel_.complete(receiver.awaited);
  if (has_come) receiver.ready.push_back(receiver.next);
  receiver.unmatched.remove_if([&](Transfer* send) {
    const auto found =
        std::find_if(receiver.ready.begin(), receiver.ready.end(),
                     [&](const Ready& ready) { return ready.tag == send->message.tag; });
    if (found == receiver.ready.end()) return false;
    begin_send(*send, *found);
    receiver.ready.erase(found);
    return true;
  });
  if (!receiver.unmatched.empty() && receiver.awaited.empty())
    receiver.awaited.push_back(channel_.receive(rank, kReadyTopic, &receiver.next, sizeof(Ready)));
  return has_come || receiver.unmatched.size() != before;
}

// For a receive, whose chunks are then the pieces.
bool MessageProxy::begin_pieces(Transfer& transfer) {
  if (!channel_.complete(transfer.controls)) return false;
  QueuedMessage& m = transfer.message;
  if (transfer.start.bytes > m.bytes) {
    raise_flag(too_long_, m.summary());
    transfer.stage = Stage::unmatched;
    return true;
  }
  m.bytes = transfer.start.bytes;
  m.chunk_bits = transfer.start.piece_bits;
  flags_.envelopes[m.slot] = {transfer.launch, m.bytes,      m.buffer, m.tag, 0,
                              m.slot,          m.chunk_bits, m.lanes,  0};
  raise_flag(flags_.matched[m.slot], transfer.launch);
  transfer.stage = Stage::moving;
  return true;
}

// Returns false if the kernel is not yet done with its place in the buffer.
bool MessageProxy::post_piece(Transfer& transfer) {
  const QueuedMessage& m = transfer.message;
  const uint64_t before = uint64_t{transfer.posted} << transfer.start.piece_bits;
  const auto chunk = static_cast<uint32_t>(before >> m.chunk_bits);
  const unsigned place = chunk % m.lanes;
  const bool sends = m.is(QueuedMessage::kSend);
  if (sends ? !has_risen(flags_.written[m.slot][place],
                         MessageFlags::count(transfer.launch, chunk + 1))
            : chunk >= m.lanes &&
                  !has_risen(flags_.read[m.slot][place],
                             MessageFlags::count(transfer.launch, chunk - m.lanes + 1))) {
    return false;
  }
  char* data = net_.for_network + m.buffer + before % (uint64_t{m.lanes} << m.chunk_bits);
  const uint64_t bytes = std::min(m.bytes - before, uint64_t{1} << transfer.start.piece_bits);
  const auto peer = static_cast<int>(m.peer);
  const int topic = Channel::queue_topic(transfer.ready.slot);
  transfer.pieces.push_back(sends ? channel_.send(peer, topic, data, bytes, net_.registration)
                                  : channel_.receive(peer, topic, data, bytes, net_.registration));
  ++transfer.posted;
  return true;
}

void MessageProxy::note_piece(Transfer& transfer, bool is_last) {
  const QueuedMessage& m = transfer.message;
  const unsigned shift = m.chunk_bits - transfer.start.piece_bits;
  const uint32_t chunk = transfer.complete++ >> shift;
  if (!is_last && transfer.complete >> shift == chunk) return;
  raise_flag((m.is(QueuedMessage::kSend) ? flags_.read : flags_.written)[m.slot][chunk % m.lanes],
             MessageFlags::count(transfer.launch, chunk + 1));
}

bool MessageProxy::move_pieces(Transfer& transfer) {
  gpu::Envelope whole{};
  whole.bytes = transfer.start.bytes;
  whole.chunk_bits = transfer.start.piece_bits;
  const uint32_t pieces = whole.chunks();
  const uint32_t before = transfer.posted + transfer.complete;
  while (transfer.posted < pieces && transfer.pieces.size() < QueuedMessage::kMaxLanes &&
         post_piece(transfer)) {
  }
  while (channel_.complete(transfer.controls) && !transfer.pieces.empty() &&
         channel_.network().is_complete(transfer.pieces.front())) {
    transfer.pieces.pop_front();
    note_piece(transfer, transfer.complete + 1 == pieces);
  }
  if (transfer.complete == pieces) transfer.stage = Stage::over;
  return transfer.posted + transfer.complete != before;
}

bool MessageProxy::advance() {
  bool moved = false;
  for (auto entry = receivers_.begin(); entry != receivers_.end();) {
    Receiver& receiver = entry->second;
    moved |= match(entry->first, receiver);
    entry = receiver.unmatched.empty() && receiver.ready.empty() ? receivers_.erase(entry)
                                                                 : std::next(entry);
  }
  for (Transfer& transfer : transfers_) {
    if (transfer.stage == Stage::starting) moved |= begin_pieces(transfer);
    if (transfer.stage == Stage::moving) moved |= move_pieces(transfer);
  }
  transfers_.remove_if([](const Transfer& transfer) { return transfer.stage == Stage::over; });
  return moved;
}

void MessageProxy::drop_all() {
  for (auto& [rank, receiver] : receivers_) channel_.drop(receiver.awaited);
  for (Transfer& transfer : transfers_) {
    channel_.drop(transfer.controls);
    for (transport::Message& piece : transfer.pieces) channel_.network().drop(piece);
  }
}

}  // namespace convoy::engine
