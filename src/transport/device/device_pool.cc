#include "transport/device/device_pool.h"

#include <algorithm>

#include "base/immortal.h"
#include "base/numbers.h"

namespace convoy::transport {
namespace {

// Drivers share memory in units of 2 MiB. Every peer opens each slab, so there are few: the first
// holds a collective's scratch and the sends of a step, and the second a queued communicator too.
gpu::SlabPool::Sizes sizes_under(uint64_t cap, uint64_t header) {
  constexpr uint64_t kUnit = 2 * kMiB;
  return {kUnit, std::clamp(round_down(cap / 8, kUnit), kUnit, 56 * kMiB),
          std::clamp(round_down(cap / 4, kUnit), 128 * kMiB, kGiB), header};
}

}  // namespace

RemoteLease RemoteLease::of(const gpu::Lease& lease) {
  if (!lease) return {};
  RemoteLease remote = lease.slab<DeviceSlab>().exported;
  remote.offset = static_cast<uint32_t>(lease.offset());
  return remote;
}

Pattern pattern_of(const RemoteLease& slab, uint64_t trial) {
  Pattern pattern{};
  for (size_t i = 0; i < pattern.size(); ++i)
    pattern[i] = mix(mix(mix(mix(0, trial), slab.owner), slab.serial), i);
  return pattern;
}

DeviceSlab::DeviceSlab(gpu::Device& owner, std::unique_ptr<gpu::Region> region,
                       const RemoteLease& described)
    : Slab(owner, region->bytes()), memory(std::move(region)), exported(described) {}

DeviceSlab::~DeviceSlab() {
  exported.memory.withdraw();
  if (!upload_) return;
  device.abandon(std::move(upload_));
  device.keep_for_abandoned_work(std::move(memory));
  device.keep_for_abandoned_work(pattern_);
}

bool DeviceSlab::has_its_pattern() {
  const std::lock_guard lock(mutex_);
  if (!pattern_) {
    const auto pattern = std::make_shared<Pattern>(pattern_of(exported, 0));
    gpu::QueueLease queue = device.lease_queue();
    queue->copy(memory->address(), pattern->data(), sizeof(Pattern));
    upload_ = queue.hand_over();
    pattern_ = pattern;
  }
  if (upload_ && upload_->reached()) upload_.reset();
  return !upload_;
}

const Registration* DeviceSlab::registration_with(Network& network) {
  const std::lock_guard lock(mutex_);
  const auto [known, is_new] = registrations.try_emplace(&network);
  if (is_new) known->second = network.register_memory(device, memory->address(), bytes);
  return known->second.get();
}

DevicePool::DevicePool(int owner, int processes_on_node, uint64_t cap)
    : owner_(owner),
      cap_(cap),
      header_bytes_(round_up(sizeof(Pattern) * (1 + kTrialsAtOnce * processes_on_node), 4 * kKiB)),
      slabs_(cap, sizes_under(cap, header_bytes_)) {}

void DevicePool::forget_dead_slabs() {
  if (!slabs_.drop([](gpu::Slab& slab) { return !slab.device.alive(); })) return;
  ++resets_;
  const std::lock_guard lock(lending_);
  pads_.remove_if([](const std::shared_ptr<Pad>& pad) { return !pad->device.alive(); });
}

Attempt<std::shared_ptr<gpu::Slab>> DevicePool::make_slab(gpu::Device& device, uint64_t bytes) {
  gpu::RegionAttempt memory = device.allocate(bytes, gpu::Use::shared);
  if (!memory.value) return {nullptr, memory.refusal};
  RemoteLease exported{{},     device.uuid(), device.bus(), static_cast<uint32_t>(bytes),
                       owner_, ++serials_,    resets_,      device.vendor()};
  std::string refusal = exported.memory.make(device, memory.value->address());
  if (!refusal.empty()) return {nullptr, std::move(refusal)};
  const auto slab = std::make_shared<DeviceSlab>(device, std::move(memory.value), exported);
  slab->free.take(header_bytes_);
  return {slab, {}};
}

Attempt<gpu::Lease> DevicePool::take(gpu::Device& device, uint64_t wanted, uint64_t least) {
  // So that many calls at once are slower rather than left out.
  const uint64_t half = wanted > least ? slabs_.bytes_left() / 2 : 0;
  while (wanted > least && wanted > half) wanted /= 2;
  for (;; wanted /= 2) {
    Attempt<gpu::Lease> taken =
        slabs_.take(device, wanted, [&](uint64_t bytes) { return make_slab(device, bytes); });
    if (taken.value || wanted <= least) return taken;
  }
}

std::shared_ptr<DevicePool::Pad> DevicePool::make_pad(gpu::Device& device, uint64_t inbox_bytes) {
  const uint64_t bytes = gpu::SignalPad::bytes_with(inbox_bytes);
  gpu::Lease memory = take(device, bytes, bytes).value;
  auto pad = memory ? gpu::SignalPad::make(device, address_of(memory), inbox_bytes) : nullptr;
  if (!pad) return nullptr;
  return std::shared_ptr<Pad>(new Pad{device, std::move(memory), std::move(pad)});
}

std::shared_ptr<DevicePool::Pad> DevicePool::borrow_pad(gpu::Device& device) {
  const std::lock_guard lock(lending_);
  // The rest of the memory is for scratch, without which a call would go through the host.
  const int64_t most = cap_ < 4 * kMiB ? 0 : std::clamp<int64_t>(cap_ / (32 * kMiB), 1, 8);
  int64_t few = 0;
  pads_.remove_if(
      [&](const auto& pad) { return !pad->is_kept && ++few > most && !pad->is_borrowed; });
  for (const std::shared_ptr<Pad>& pad : pads_) {
    if (&pad->device == &device && !pad->is_borrowed.exchange(true)) return pad;
  }
  if (few >= most) return nullptr;
  std::shared_ptr<Pad> made =
      cap_ >= 256 * kMiB ? make_pad(device, gpu::SignalPad::kLargeInbox) : nullptr;
  if (!made) made = make_pad(device, gpu::SignalPad::kSmallInbox);
  if (made) pads_.push_back(made);
  return made;
}

void DevicePool::deregister() {
  slabs_.each([](gpu::Slab& slab) { static_cast<DeviceSlab&>(slab).registrations.clear(); });
}

void DevicePool::leave_allocated() {
  slabs_.each([](gpu::Slab& slab) {
    convoy::leave_allocated(std::move(static_cast<DeviceSlab&>(slab).memory));
  });
}

}  // namespace convoy::transport
