#include "p2p/inbound.h"

namespace convoy::p2p {

Inbound::Inbound(Connection& connection, SendBuffers& buffers, const Control& described)
    : SendDescriptor(),
      connection_(connection),
      buffers_(buffers),
      id_(described.id),
      full_before_(described.number),
      is_from_gpu_(described.is_from_gpu != 0) {
  // Twice the sender's, since a grant may queue behind data that goes the other way.
  constexpr uint64_t kRingPieces = 8;
  header = Header::sent;
  comm = described.comm;
  tag = static_cast<int>(described.tag);
  bytes = described.bytes;
  piece_bytes = described.piece_bytes;
  ring_pieces = std::min(kRingPieces, pieces());
}

Inbound::~Inbound() {
  if (!arriving_.empty()) give_up("MPI has ended");
}

bool Inbound::open(gpu::Device* device) {
  if (ring_ || rest_) return false;
  ring_.emplace(connection_.network, buffers_, device, connection_.takes_device_memory,
                ring_pieces * piece_bytes);
  return true;
}

Reason Inbound::detour() const {
  if (rest_) return why_on_host;
  return is_from_gpu_ && ring_->is_on_gpu() ? Reason::none : Reason::no_gpudirect;
}

// Now, since the program may go on to reset its GPU.
void Inbound::close() {
  if (packed < pieces()) return;
  ring_.reset();
  rest_.reset();
}

void Inbound::take_rest_if_overdue(ControlBlock& own) {
  constexpr uint64_t kLargestUnexpected = 32 * kMiB;
  const Reason found = patience_->check(own, from(), *this, std::chrono::milliseconds(500));
  const bool may_be_posted =
      is_claimed || is_unattended || own.unattended > 0 || own.unattended_on_host_from(from()) > 0;
  if (found == Reason::none || (bytes > kLargestUnexpected && !may_be_posted)) return;
  why_on_host = found;
  first_of_rest_ = granted_;
  rest_.emplace(connection_.network, buffers_, nullptr, false, bytes - granted_ * piece_bytes);
}

bool Inbound::advance(ControlBlock& own) {
  if (!failure_.empty()) return false;
  const uint64_t arrived = connection_.complete(arriving_);
  packed += arrived;
  // What the receive has no room for, or has failed to take, is dropped.
  if (state == State::done && packed < pieces()) {
    open(nullptr);
    pulled = packed.load();
  }
  if (patience_ && !rest_ && granted_ < pieces()) take_rest_if_overdue(own);
  const uint64_t end = rest_ ? pieces() : ring_ ? std::min(pieces(), pulled + ring_pieces) : 0;
  if (granted_ >= end) return arrived > 0;
  for (; granted_ < end; ++granted_) {
    arriving_.push_back(connection_.receive(id_, buffer_of(granted_), offset_of(granted_),
                                            std::min(piece_bytes, bytes - granted_ * piece_bytes)));
  }
  connection_.tell({Control::Kind::grant, id_, granted_});
  patience_.reset();
  return true;
}

void Inbound::give_up(const std::string& cause) {
  if (packed == pieces() || !failure_.empty()) return;
  failure_ = cause;
  leave(State::posted, State::failed);
  connection_.drop(arriving_);
  if (ring_) ring_->withhold();
  if (rest_) rest_->withhold();
}

}  // namespace convoy::p2p
