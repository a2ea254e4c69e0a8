#include "p2p/receiving.h"

#include <utility>

namespace convoy::p2p {

void Receiving::claim(int sender, SendDescriptor& descriptor) {
  descriptor_ = &descriptor;
  peer_ = sender;
  bytes_ = descriptor.bytes;
  awaits_sender_ = descriptor.state != State::on_host;
  is_claimed_ = descriptor.is_claimed = true;
}

void Receiving::take_staged(std::shared_ptr<const gpu::HostBuffer> staged, uint64_t bytes) {
  staged_ = std::move(staged);
  peer_ = table_.own();
  bytes_ = bytes;
}

bool Receiving::ask_for_host_copy(Reason reason) {
  descriptor_->why_on_host = reason;
  if (!descriptor_->leave(State::posted, State::wants_host_copy))
    descriptor_->leave(State::pulling, State::wants_host_copy);
  return true;
}

// It commits the sender to waiting, and so comes only when nothing else can hold this end up.
bool Receiving::begin() {
  gpu::Device* device = buffer_.place.device;
  if (!buffer_.place.on_one_device()) return ask_for_host_copy(Reason::mixed_memory);
  if (descriptor_->packed == 0) return false;
  // Its queues come first, since that is when memory which a reset has taken is let go of.
  queue(&SendBuffers::Queues::pulling);
  const bool is_from_self = peer_ == table_.own();
  if (!slab_ && !(is_from_self && descriptor_->device == device)) {
    if (is_from_self && !std::exchange(descriptor_->needs_ring, true)) {
      descriptor_->packed = 0;
      return true;
    }
    slab_ =
        buffers_.peers.open(*device, descriptor_->ring, is_from_self ? descriptor_->slab : nullptr);
    if (!slab_) return ask_for_host_copy(Reason::ipc_refused);
  }
  if (!may_write() || !descriptor_->leave(State::posted, State::pulling)) return false;
  pull();
  return true;
}

// `make` gives the copy of a piece. Those beyond the buffer's room are passed over.
template <class Make>
bool Receiving::copy_pieces(const Make& make) {
  const uint64_t finished = retire();
  descriptor_->pulled += finished;
  const uint64_t first = queued_;
  const uint64_t pieces = divide_up(wanted(), descriptor_->piece_bytes);
  for (; queued_ < std::min<uint64_t>(pieces, descriptor_->packed); ++queued_) {
    const uint64_t start = queued_ * descriptor_->piece_bytes;
    copies_.push_back(make(buffer_.data.after(start), queued_,
                           std::min(descriptor_->piece_bytes, wanted() - start)));
    if (pieces > 1) copies_.back().hurry();
  }
  if (!copies_.empty() && descriptor_->is_urgent) copies_.back().hurry();
  is_queued_ = queued_ == pieces;
  return is_queued_ && copies_.empty() ? end() : finished > 0 || queued_ > first;
}

bool Receiving::pull() {
  // The trial reads the slab too, so the sender must wait for it.
  if (slab_ && !slab_->is_tried()) return false;
  if (slab_ && slab_->detour()) {
    slab_->detour().tell();
    table_.from(peer_).refusal = slab_->detour().reason;
    return ask_for_host_copy(slab_->detour().reason);
  }
  const gpu::Operand ring =
      slab_ ? gpu::Operand{slab_->address() + descriptor_->ring.offset} : descriptor_->source;
  return copy_pieces([&](const gpu::Operand& to, uint64_t piece, uint64_t bytes) {
    return gpu::Copy(*queue(&SendBuffers::Queues::pulling), to,
                     ring.after(descriptor_->place_of(piece)), bytes);
  });
}

bool Receiving::unpack(Inbound& inbound) {
  gpu::CopyQueue* pulling = queue(&SendBuffers::Queues::pulling);
  const bool has_opened = inbound.open(pulling != nullptr ? &pulling->device : nullptr);
  detour_ = inbound.detour();
  if (!may_write()) return has_opened;
  const bool moved = copy_pieces([&](const gpu::Operand& to, uint64_t piece, uint64_t bytes) {
    char* from = inbound.address_of(piece);
    return inbound.is_on_gpu(piece) ? gpu::Copy(*pulling, to, {from}, bytes)
                                    : gpu::Copy::from_host(pulling, to, from, bytes);
  });
  if (done()) inbound.close();
  return moved || has_opened;
}

bool Receiving::upload(FunctionRef<char*()> source) {
  awaits_sender_ = false;
  if (is_queued_) return retire() > 0 && end();
  if (!may_write()) return false;
  if (wanted() == 0) return end();
  copies_.push_back(
      gpu::Copy::from_host(queue(&SendBuffers::Queues::pulling), buffer_.data, source(), wanted()));
  return is_queued_ = true;
}

bool Receiving::end() {
  slab_.reset();
  staged_.reset();
  if (descriptor_ != nullptr) descriptor_->state = State::done;
  return finish();
}

bool Receiving::advance(const Wait& /*wait*/) {
  if (staged_) return upload([&] { return staged_->address(); });
  const State state = descriptor_->state;
  if (peer_ >= Address::kRemote) {
    auto& inbound = static_cast<Inbound&>(*descriptor_);
    if (state == State::failed) fail(inbound.failure());
    return unpack(inbound);
  }
  switch (state) {
    case State::posted:
      return begin();
    case State::pulling:
      return pull();
    case State::on_host:
      detour_ = descriptor_->why_on_host;
      return upload([&] { return open_host_copy(*descriptor_, peer_); });
    case State::failed:
      fail("the send has failed on world rank ", table_.world_rank_of(peer_));
    default:
      return false;
  }
}

}  // namespace convoy::p2p
