#include "p2p/remote_sending.h"

#include <utility>

namespace convoy::p2p {
namespace {

constexpr uint64_t kPiecesInFlight = 4;

// Up to the least, a message is one piece, and so shares its launches with others.
uint64_t piece_over_network(uint64_t bytes) {
  return std::min(bytes,
                  std::clamp(round_up(bytes / kPiecesInFlight, 4 * kKiB), 512 * kKiB, 2 * kMiB));
}

}  // namespace

RemoteSending::RemoteSending(const DescriptorTable& table, SendBuffers& buffers,
                             MessageBuffer buffer, const Address& to, bool is_replaced, Link& link)
    : Sending(table, buffers, std::move(buffer), to, is_replaced),
      link_(link),
      piece_bytes_(piece_over_network(buffer_.bytes)),
      pieces_(divide_up(buffer_.bytes, piece_bytes_)),
      ring_pieces_(is_replaced ? pieces_ : std::min(pieces_, kPiecesInFlight)) {
  detour_ = first_detour_ =
      link.connection.takes_device_memory ? Reason::none : Reason::no_gpudirect;
}

void RemoteSending::confirm(bool is_sent) {
  if (!is_sent) {
    finish();
    return;
  }
  id_ = link_.describe({Control::Kind::describe, 0, table_.traffic(to_, true).sent[to_.slot()].full,
                        to_.comm, to_.tag, buffer_.bytes, piece_bytes_,
                        first_detour_ == Reason::none ? 1U : 0U});
  const uint64_t first_pieces = std::min(pieces_, kPiecesInFlight);
  if (link_.take_advance(id_, first_pieces * piece_bytes_)) ahead_ = first_pieces;
}

void RemoteSending::tell_peer_of_failure() {
  link_.connection.drop(leaving_);
  if (ring_) ring_->withhold();
  link_.connection.tell_if_possible({Control::Kind::fail, id_});
}

bool RemoteSending::pack() {
  const uint64_t end = std::min(pieces_, gone_ + ring_pieces_);
  if (queued_ == end || is_behind_program_stream()) return false;
  gpu::CopyQueue& packing = *queue(&SendBuffers::Queues::packing);
  if (!ring_) {
    ring_.emplace(link_.connection.network, buffers_, &packing.device, detour_ == Reason::none,
                  ring_pieces_ * piece_bytes_);
    if (!ring_->is_on_gpu() && detour_ == Reason::none) detour_ = Reason::no_send_buffer;
  }
  for (; queued_ < end; ++queued_) {
    char* to = ring_->address() + place_of(queued_);
    const gpu::Operand from = buffer_.data.after(queued_ * piece_bytes_);
    copies_.push_back(ring_->is_on_gpu()
                          ? gpu::Copy(packing, {to}, from, bytes_of(queued_))
                          : gpu::Copy::to_host(&packing, to, from, bytes_of(queued_)));
    if (pieces_ > 1) packing.launch(gpu::CopyQueue::Hold::no);
  }
  return true;
}

bool RemoteSending::advance(const Wait& wait) {
  const uint64_t granted = link_.granted(id_);
  const uint64_t before = packed_ + sent_ + gone_;
  packed_ += retire();
  has_read_all_ = packed_ == pieces_;
  for (; sent_ < std::min(packed_, std::max(granted, ahead_)); ++sent_)
    leaving_.push_back(link_.connection.send(id_, *ring_, place_of(sent_), bytes_of(sent_)));
  gone_ += link_.connection.complete(leaving_);
  if (gone_ == pieces_) {
    link_.forget(id_);
    ring_.reset();
    return finish();
  }
  const bool moved = pack() || packed_ + sent_ + gone_ != before;
  if (!is_awaited(wait) || gone_ < granted || packed_ == gone_) return moved;
  if (std::exchange(pressed_at_, granted) != granted)
    link_.connection.tell({Control::Kind::press, id_, granted});
  return moved || shows_life();
}

}  // namespace convoy::p2p
