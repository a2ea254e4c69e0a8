#include "engine/agree/peer_leases.h"

namespace convoy::engine {

transport::RemoteLease PeerLeases::offer(const gpu::Lease& lease) {
  std::fill(addresses_.begin(), addresses_.end(), nullptr);
  if (lease) addresses_[own_] = transport::address_of(lease);
  return offered_ = transport::RemoteLease::of(lease);
}

bool PeerLeases::has_moved(const gpu::Lease& lease) const {
  return lease && (lease.slab<transport::DeviceSlab>().exported.serial != offered_.serial ||
                   lease.offset() != offered_.offset);
}

void PeerLeases::close() {
  offered_ = {};
  opened_.clear();
}

void PeerLeases::open(const std::vector<transport::RemoteLease>& offers) {
  shares_gpu_ = false;
  opened_.clear();
  for (size_t member = 0; member < offers.size() && offered_.slab_bytes > 0; ++member) {
    const transport::RemoteLease& theirs = offers[member];
    if (theirs.slab_bytes == 0 || member == own_) continue;
    const auto& slab = opened_.emplace_back(peers_.open(device_, theirs));
    if (!slab || !slab->is_open()) return;
    shares_gpu_ |= theirs.gpu == offered_.gpu;
    addresses_[member] = slab->address() + theirs.offset;
  }
}

bool PeerLeases::are_tried() {
  bool all = true;
  for (const auto& slab : opened_) all &= !slab || slab->is_tried();
  return all;
}

Detour PeerLeases::detour() const {
  for (const auto& slab : opened_) {
    if (slab && slab->detour()) return slab->detour();
    if (slab) continue;
    return {Reason::ipc_refused, "another context on this GPU has a peer's memory open",
            "Keep each rank's buffers in one context."};
  }
  return {};
}

bool PeerLeases::all_carry_flags() const {
  return std::all_of(opened_.begin(), opened_.end(),
                     [](const auto& slab) { return slab && slab->carries_flags; });
}

void PeerLeases::note_that_all_carry_flags() {
  for (const auto& slab : opened_) slab->carries_flags = true;
}

}  // namespace convoy::engine
