#include "rma/mappings.h"

#include "base/settings.h"
#include "gpu/discovery/runtimes.h"

namespace convoy::rma {

void Mapping::open(transport::Peers& peers, Waiter& waiter) {
  if (share.buffer.bytes == 0 || share.slab.slab_bytes == 0) {
    obstacle = share.buffer.bytes == 0 ? Reason::not_exportable : Reason::no_device_scratch;
    return;
  }
  const std::shared_ptr<transport::PeerSlab> slab = peers.open(*device, share.slab);
  if (!slab) return;
  waiter.wait_until([&] { return slab->is_tried(); });
  Detour detour = slab->detour();
  if (!detour) {
    auto opened = peers.buffers.open(*device, share.slab.owner, share.buffer);
    memory = std::move(opened.value);
    if (!memory)
      detour = {Reason::ipc_refused,
                text("cannot open another rank's window (", opened.refusal, ")")};
  }
  detour.tell();
  obstacle = detour.reason;
}

std::shared_ptr<Mapping> Mappings::find(int target, const char* address,
                                        const gpu::Device& device) const {
  const auto of_target = open_.find(target);
  if (of_target == open_.end()) return nullptr;
  const auto wanted = reinterpret_cast<uintptr_t>(address);
  const auto found = of_target->second.upper_bound({&device, wanted});
  const bool holds_it = found != of_target->second.end() && found->second->device == &device &&
                        found->second->share.begin <= wanted;
  return holds_it ? found->second : nullptr;
}

std::shared_ptr<Mapping> Mappings::add(int target, const Share& share, gpu::Device& device) {
  return open_[target][{&device, share.end}] = std::make_shared<Mapping>(Mapping{&device, share});
}

void Mappings::take_unmap(const Message& request) {
  closing_.emplace_back(request, std::exchange(open_[request.rank], {}));
}

bool Mappings::advance() {
  const auto is_unused = [](const auto& entry) { return entry.second.use_count() == 1; };
  const auto done = std::find_if(closing_.begin(), closing_.end(), [&](const auto& closing) {
    return std::all_of(closing.second.begin(), closing.second.end(), is_unused);
  });
  if (done == closing_.end()) return false;
  const Message request = done->first;
  closing_.erase(done);
  cache_.close_unused();
  messages_.reply(request);
  return true;
}

void Mappings::close_all() {
  if (open_.empty()) return;
  open_.clear();
  cache_.close_unused();
}

transport::RemoteLease Shares::make_slab(transport::Peers& peers, gpu::Device& device,
                                         Waiter& waiter) {
  // The pool keeps the slab when the lease ends.
  const gpu::Lease lease = peers.device_memory.take(device, kKiB, kKiB).value;
  if (lease)
    waiter.wait_until([&] { return lease.slab<transport::DeviceSlab>().has_its_pattern(); });
  return transport::RemoteLease::of(lease);
}

Share Shares::share(int origin, const char* address) {
  const gpu::Location location = gpu::locate(address);
  if (location.device == nullptr) return {};
  given_->origins.insert(origin);
  const auto [known, is_new] = given_->buffers.try_emplace(location.begin);
  if (is_new && (location.device->facts().sees_writes_of_peers || settings().zero_copy))
    known->second = transport::BufferExport::of(*location.device, address);
  return {location.begin, location.end, known->second, slabs_[location.device]};
}

}  // namespace convoy::rma
