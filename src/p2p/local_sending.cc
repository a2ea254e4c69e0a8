#include "p2p/local_sending.h"

namespace convoy::p2p {

void LocalSending::post(SendDescriptor& descriptor, const transport::SharedLease& host_copy) {
  if (peer_ != table_.own())
    first_detour_ = buffer_.bytes < kLeastPulled ? Reason::small : table_.to(peer_).refusal.load();
  descriptor_ = &descriptor;
  descriptor.state = first_detour_ == Reason::none ? State::posted : State::wants_host_copy;
  descriptor.why_on_host = first_detour_;
  descriptor.header = SendDescriptor::Header::unsent;
  descriptor.is_claimed = descriptor.is_unattended = descriptor.is_urgent = false;
  descriptor.comm = to_.comm;
  descriptor.tag = to_.tag;
  descriptor.bytes = descriptor.piece_bytes = buffer_.bytes;
  descriptor.ring_pieces = 1;
  descriptor.host_copy = host_copy;
  descriptor.source = buffer_.data;
  descriptor.device = buffer_.place.device;
  descriptor.needs_ring = peer_ != table_.own() || is_replaced_;
  descriptor.packed = descriptor.pulled = 0;
}

void LocalSending::confirm(bool is_sent) {
  descriptor_->header = is_sent ? SendDescriptor::Header::sent : SendDescriptor::Header::refused;
  if (!is_sent) finish();
}

bool LocalSending::take_ring() {
  ring_ =
      buffers_.take_ring(queue(&SendBuffers::Queues::packing)->device, *descriptor_, is_replaced_);
  if (!ring_.memory) return false;
  descriptor_->piece_bytes = ring_.piece_bytes;
  descriptor_->ring_pieces = ring_.pieces;
  descriptor_->ring = transport::RemoteLease::of(ring_.memory);
  descriptor_->slab = &ring_.memory.slab<transport::DeviceSlab>();
  descriptor_->source = {transport::address_of(ring_.memory)};
  return true;
}

// The receiver tries the slab as soon as something is packed.
bool LocalSending::is_ready_to_pack() const {
  return !ring_.memory || ring_.memory.slab<transport::DeviceSlab>().has_its_pattern();
}

bool LocalSending::pack() {
  if (!descriptor_->needs_ring) return descriptor_->packed.exchange(1) == 0;
  if (!ring_.memory && !take_ring()) return false;
  const uint64_t end = std::min(descriptor_->pieces(), descriptor_->pulled + ring_.pieces);
  if (queued_ == end || !is_ready_to_pack()) return false;
  gpu::CopyQueue& packing = *queue(&SendBuffers::Queues::packing);
  for (; queued_ < end; ++queued_) {
    const uint64_t start = queued_ * ring_.piece_bytes;
    copies_.emplace_back(packing, descriptor_->source.after(descriptor_->place_of(queued_)),
                         buffer_.data.after(start),
                         std::min(ring_.piece_bytes, buffer_.bytes - start));
    // The receiver pulls each piece while the next is being packed.
    if (ring_.pieces > 1) packing.launch(gpu::CopyQueue::Hold::no);
  }
  return true;
}

// Why a message that is still posted must go through the host, if it must.
Reason LocalSending::find_detour(bool is_awaited) {
  using namespace std::chrono_literals;
  if (ring_.lack == Reason::no_device_scratch ||
      (ring_.lack != Reason::none &&
       (is_replaced_ || (descriptor_->is_claimed && !buffers_.will_have_room())))) {
    return ring_.lack;
  }
  if (!is_awaited) return Reason::none;
  // Only a message to self has come this far with so few bytes.
  const bool is_small = buffer_.bytes < kLeastPulled;
  const bool is_likely = peer_ == table_.own() || Clock::now() < counts_on_eager_;
  const Reason found =
      patience_.check(table_.block(peer_), {table_.own(), to_.comm, to_.tag}, *descriptor_,
                      is_small    ? 0ms
                      : is_likely ? 1ms
                                  : 500ms);
  if (found != Reason::not_yet_posted) return found;
  if (peer_ != table_.own()) counts_on_eager_ = Clock::now() + 10s;
  return is_small ? Reason::small : found;
}

bool LocalSending::copy_to_host(State from) {
  if (!descriptor_->leave(from, State::copying_to_host)) return true;
  is_copying_to_host_ = true;
  copies_.push_back(gpu::Copy::to_host(
      queue(&SendBuffers::Queues::packing), open_host_copy(*descriptor_, table_.own()),
      has_read_all_ ? descriptor_->source : buffer_.data, buffer_.bytes));
  return true;
}

bool LocalSending::advance(const Wait& wait) {
  const uint64_t finished = retire();
  if (finished > 0 && is_copying_to_host_) {
    detour_ = descriptor_->why_on_host;
    descriptor_->leave(State::copying_to_host, State::on_host);
  } else if (finished > 0) {
    descriptor_->packed += finished;
    has_read_all_ = is_replaced_;
  }
  bool moved = finished > 0;
  const State state = descriptor_->state;
  if (state == State::on_host || state == State::done) {
    // A receiver that has given up does not excuse this end from its own stream.
    if (!copies_.empty() || is_behind_program_stream() || !is_ready_to_pack()) return moved;
    buffers_.give_back(ring_, *descriptor_);
    return finish();
  }
  if (state == State::copying_to_host || is_behind_program_stream()) return moved;
  if (state == State::wants_host_copy) return copies_.empty() ? copy_to_host(state) : moved;

  moved |= pack();
  const bool awaited = is_awaited(wait);
  if (((awaited && !wait.has_receives) || buffers_.is_short()) && !descriptor_->is_urgent)
    descriptor_->is_urgent = true;
  if (state != State::posted || !copies_.empty()) return moved;
  const Reason detour = find_detour(awaited);
  if (detour == Reason::none) return moved || (awaited && shows_life());
  descriptor_->why_on_host = detour;
  return copy_to_host(state);
}

// After a failure, a GPU may yet use the ring.
bool LocalSending::release() {
  if (!failure().empty() || descriptor_->state != State::done) return false;
  buffers_.give_back(descriptor_->host_copy);
  return true;
}

}  // namespace convoy::p2p
