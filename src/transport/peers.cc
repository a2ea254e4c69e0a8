#include "transport/peers.h"

#include <algorithm>
#include <set>

#include "base/settings.h"

namespace convoy::transport {

Peers::Peers(const Seat& own, uint64_t cap)
    : seat(own),
      device_memory(own.world_rank, own.ranks_on_node, cap),
      shared_scratch(cap),
      buffers(settings().mappings) {}

std::shared_ptr<PeerSlab> Peers::open(gpu::Device& device, const RemoteLease& theirs,
                                      const DeviceSlab* own) {
  const std::lock_guard lock(mutex_);
  Connection& connection = connections_[theirs.owner];
  for (const std::shared_ptr<PeerSlab>& slab : connection.slabs) {
    if (slab->theirs().serial == theirs.serial && &slab->device() == &device) return slab;
  }
  // CUDA lets only one context on a GPU have a process's memory open.
  const auto is_rival = [&](const std::shared_ptr<PeerSlab>& slab) {
    return &slab->device() != &device && slab->device().uuid() == device.uuid();
  };
  // A stale mapping holds on to memory, and can make the driver refuse the slab that replaces it.
  connection.slabs.remove_if([&](const std::shared_ptr<PeerSlab>& slab) {
    return slab->theirs().resets < theirs.resets || !slab->device().alive() ||
           (is_rival(slab) && slab.use_count() == 1);
  });
  if (std::any_of(connection.slabs.begin(), connection.slabs.end(), is_rival)) return nullptr;

  const int place =
      1 + seat.rank_on_node * kTrialsAtOnce + static_cast<int>(connection.trials++ % kTrialsAtOnce);
  auto slab = std::make_shared<PeerSlab>(device, theirs, place, own);
  // It may lie where its owner has freed a buffer that is still mapped here.
  if (slab->detour().reason == Reason::ipc_refused && buffers.close_unused())
    slab = std::make_shared<PeerSlab>(device, theirs, place, own);
  if (slab->detour().reason != Reason::ipc_refused) connection.slabs.push_back(slab);
  return slab;
}

Attempt<std::shared_ptr<SharedSegment>> Peers::attach(int owner, const SharedLease& theirs) {
  if (owner == seat.world_rank) return {shared_memory.segment_of(theirs), {}};
  const std::lock_guard lock(mutex_);
  auto& segments = connections_[owner].segments;
  for (const std::shared_ptr<SharedSegment>& segment : segments) {
    if (segment->address().nonce == theirs.segment.nonce) return {segment, {}};
  }
  // The owner may have let go of them.
  const auto is_unused = [](const auto& segment) { return segment.use_count() == 1; };
  segments.remove_if(is_unused);
  SharedSegment::Result attached = SharedSegment::attach(theirs.segment, theirs.segment_bytes);
  if (!attached.value) {
    // Address space may be what is short.
    for (auto& [rank, connection] : connections_) connection.segments.remove_if(is_unused);
    attached = SharedSegment::attach(theirs.segment, theirs.segment_bytes);
  }
  if (!attached.value) return {nullptr, attached.refusal};
  return {segments.emplace_back(std::move(attached.value)), {}};
}

bool Peers::close_all(Waiter& waiter) {
  buffers.close_all();
  device_memory.deregister();
  std::set<gpu::Device*> devices;
  for (const auto& [rank, connection] : std::exchange(connections_, {})) {
    for (const std::shared_ptr<PeerSlab>& slab : connection.slabs) devices.insert(&slab->device());
  }
  return std::none_of(devices.begin(), devices.end(),
                      [&](gpu::Device* device) { return device->has_faulted(waiter); });
}

}  // namespace convoy::transport
