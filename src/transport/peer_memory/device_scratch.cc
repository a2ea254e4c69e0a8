#include "transport/peer_memory/device_scratch.h"

#include <set>

#include "base/numbers.h"

namespace convoy::transport {
namespace {

// Each lets one more call of the process run by flags at the same time.
uint64_t mailboxes_share_of(uint64_t cap) {
  constexpr uint64_t kEach = gpu::Mailbox::kBytes;
  return cap < 2 * kEach ? 0 : std::clamp(round_down(cap / 16, kEach), kEach, 8 * kEach);
}

}  // namespace

const Registration* ScratchSlab::registration_with(Network& network) {
  const std::lock_guard lock(registering);
  const auto [known, is_new] = registrations.try_emplace(&network);
  if (is_new) known->second = network.register_memory(device, memory->address(), bytes);
  return known->second.get();
}

// Drivers share memory in units of 2 MiB.
DeviceScratch::DeviceScratch(int owner, uint64_t cap, uint64_t largest_chunk)
    : owner_(owner),
      slabs_(cap - mailboxes_share_of(cap), 2 * kMiB, largest_chunk),
      mailboxes_(mailboxes_share_of(cap), gpu::Mailbox::kBytes, gpu::Mailbox::kBytes) {}

void DeviceScratch::forget_dead_slabs() {
  const auto is_dead = [](gpu::Slab& slab) { return !slab.device.alive(); };
  const bool lost_mailboxes = mailboxes_.drop(is_dead);
  if (slabs_.drop(is_dead) || lost_mailboxes) ++resets_;
}

Attempt<std::shared_ptr<gpu::Slab>> DeviceScratch::make_slab(gpu::Device& device, uint64_t bytes) {
  gpu::RegionAttempt memory = device.allocate(bytes, gpu::Use::shared);
  if (!memory.value) return {nullptr, memory.refusal};
  ScratchExport exported{{},     device.uuid(), device.bus(), static_cast<uint32_t>(bytes),
                         owner_, ++serials_,    resets_,      device.vendor()};
  std::string refusal = exported.memory.make(device, memory.value->address());
  if (!refusal.empty()) return {nullptr, std::move(refusal)};
  return {std::make_shared<ScratchSlab>(device, std::move(memory.value), exported), {}};
}

Attempt<gpu::Chunk> DeviceScratch::take(gpu::Device& device, uint64_t wanted, uint64_t least) {
  // So that many calls at once are slower rather than left out.
  const uint64_t half = wanted > least ? slabs_.bytes_left() / 2 : 0;
  while (wanted > least && wanted > half) wanted /= 2;
  for (;; wanted /= 2) {
    Attempt<gpu::Chunk> taken =
        slabs_.take(device, wanted, [&](uint64_t bytes) { return make_slab(device, bytes); });
    if (taken.value || wanted <= least) return taken;
  }
}

gpu::Chunk DeviceScratch::take_mailbox(gpu::Device& device) {
  const auto make = [&](uint64_t bytes) { return make_slab(device, bytes); };
  gpu::Chunk chunk = mailboxes_.take(device, gpu::Mailbox::kBytes, make).value;
  if (!chunk) return {};
  auto& mailbox = chunk.slab<ScratchSlab>().mailbox;
  if (!mailbox) mailbox = gpu::Mailbox::make(device, address_of(chunk));
  return mailbox ? std::move(chunk) : gpu::Chunk();
}

Attempt<std::shared_ptr<PeerSlab>> DeviceScratch::open(gpu::Device& device,
                                                       const ScratchExport& exported) {
  if (exported.vendor != device.vendor()) return {nullptr, "it is another vendor's"};
  const std::lock_guard lock(mutex_);
  // A stale mapping holds on to memory, and can make the driver refuse the slab that replaces it.
  for (auto entry = opened_.lower_bound({exported.owner, 0, nullptr});
       entry != opened_.end() && std::get<0>(entry->first) == exported.owner;) {
    entry = entry->second->resets < exported.resets ? opened_.erase(entry) : std::next(entry);
  }
  const std::tuple key{exported.owner, exported.serial, &device};
  if (const auto found = opened_.find(key); found != opened_.end()) return {found->second, {}};

  gpu::RegionAttempt attempt = exported.memory.open(device, exported.slab_bytes);
  if (!attempt.value) return {nullptr, attempt.refusal};
  const auto slab = opened_[key] = std::make_shared<PeerSlab>();
  slab->memory = std::move(attempt.value);
  slab->resets = exported.resets;
  return {slab, {}};
}

bool DeviceScratch::close_all(Waiter& waiter) {
  slabs_.each([](gpu::Slab& slab) { static_cast<ScratchSlab&>(slab).registrations.clear(); });
  const std::lock_guard lock(mutex_);
  std::set<gpu::Device*> devices;
  for (const auto& [key, opened] : opened_) devices.insert(std::get<gpu::Device*>(key));
  opened_.clear();
  return std::none_of(devices.begin(), devices.end(),
                      [&](gpu::Device* device) { return device->has_faulted(waiter); });
}

void DeviceScratch::leave_allocated() {
  for (gpu::SlabPool* pool : {&slabs_, &mailboxes_}) {
    pool->each([](gpu::Slab& slab) {
      // NOLINTNEXTLINE(bugprone-unused-return-value)
      static_cast<void>(static_cast<ScratchSlab&>(slab).memory.release());
    });
  }
}

}  // namespace convoy::transport
