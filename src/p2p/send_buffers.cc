#include "p2p/send_buffers.h"

#include <algorithm>

namespace convoy::p2p {

std::shared_ptr<SendBuffers::Queues> SendBuffers::queues_of(gpu::Device& device) {
  for (const std::shared_ptr<Queues>& known : queues_) {
    if (&known->packing.device == &device) return known;
  }
  // It may have taken the place of one that the program has reset.
  const auto is_dead = [](const auto& known) {
    return known.use_count() == 1 && !known->packing.device.alive();
  };
  queues_.erase(std::remove_if(queues_.begin(), queues_.end(), is_dead), queues_.end());
  peers.device_memory.forget_dead_slabs();
  return queues_.emplace_back(std::make_shared<Queues>(device));
}

SendBuffers::Ring SendBuffers::take_on_gpu(gpu::Device& device, uint64_t bytes) {
  // The rest of the scratch is for collectives.
  if (in_rings_ + bytes > peers.device_memory.cap() / 4) return {{}, 0, 0, Reason::no_send_buffer};
  auto [memory, refusal] = peers.device_memory.take(device, bytes, bytes);
  in_rings_ += memory.bytes();
  if (memory) return {std::move(memory)};
  return {{}, 0, 0, refusal.empty() ? Reason::scratch_cap : Reason::no_device_scratch};
}

SendBuffers::Ring SendBuffers::take_ring(gpu::Device& device, const SendDescriptor& holder,
                                         bool whole) {
  constexpr uint64_t kRingPieces = 4;
  constexpr uint64_t kLargestPiece = 4 * kMiB;
  constexpr uint64_t kLeastPiece = 64 * kKiB;
  const auto take = [&](uint64_t piece_bytes, uint64_t pieces) {
    Ring ring = take_on_gpu(device, piece_bytes * pieces);
    ring.piece_bytes = piece_bytes;
    ring.pieces = pieces;
    return ring;
  };
  Ring ring;
  if (whole || holder.bytes <= kRingPieces * kLargestPiece) ring = take(holder.bytes, 1);
  for (uint64_t piece = kLargestPiece; !whole && !ring.memory && piece >= kLeastPiece; piece /= 2) {
    if (kRingPieces * piece < holder.bytes) ring = take(piece, kRingPieces);
  }
  if (ring.memory) holders_.insert(&holder);
  is_short_ |= !ring.memory && !holders_.empty();
  return ring;
}

void SendBuffers::give_back(Ring& ring, const SendDescriptor& holder) {
  if (!ring.memory) return;
  give_back(std::move(ring.memory));
  holders_.erase(&holder);
  is_short_ = false;
}

bool SendBuffers::will_have_room() const {
  return std::any_of(holders_.begin(), holders_.end(), [](const SendDescriptor* holder) {
    return holder->is_claimed && holder->state != SendDescriptor::State::failed;
  });
}

transport::SharedLease SendBuffers::take_on_host(uint64_t bytes, Reason& lack) {
  constexpr uint64_t kMostPending = 2 * kGiB;
  lack = on_host_ + bytes > kMostPending ? Reason::too_much_pending : Reason::no_shared_memory;
  if (lack == Reason::too_much_pending) return {};
  const transport::SharedLease lease = peers.shared_memory.take(bytes, 64 * kMiB).value;
  on_host_ += lease.bytes;
  return lease;
}

void SendBuffers::give_back(const transport::SharedLease& lease) {
  on_host_ -= lease.bytes;
  peers.shared_memory.give_back(lease);
}

}  // namespace convoy::p2p
