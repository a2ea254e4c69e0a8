#include "engine/device_scratch.h"

#include <set>

#include "engine/pipeline.h"

namespace convoy::engine {

DeviceScratch::DeviceScratch(int owner, uint64_t cap)
    : owner_(owner), budget_(cap, kLeastDeviceScratch, kMostDeviceScratch) {}

void DeviceScratch::forget_dead_blocks() {
  const size_t before = blocks_.size();
  blocks_.remove_if([](const Block& block) { return !block.taken && !block.device->alive(); });
  if (blocks_.size() != before) ++resets_;
}

// The smallest that is enough, or else the largest.
DeviceScratch::Block* DeviceScratch::best_free_block(const gpu::Device& device, uint64_t enough) {
  const auto merit = [&](const Block& block) {
    return std::pair(std::min(block.card.bytes, enough), ~block.card.bytes);
  };
  Block* best = nullptr;
  for (Block& block : blocks_) {
    if (block.taken || block.device != &device) continue;
    if (best == nullptr || merit(block) > merit(*best)) best = &block;
  }
  return best;
}

Attempt<DeviceScratch::Block*> DeviceScratch::take(gpu::Device& device, uint64_t enough) {
  const std::lock_guard lock(mutex_);
  forget_dead_blocks();
  Block* best = best_free_block(device, enough);
  Budget::Grant grant = budget_.grant(enough);
  if (best == nullptr || best->card.bytes < grant.bytes()) {
    Attempt<Block*> made = make_block(device, std::move(grant));
    if (made.value != nullptr || best == nullptr) return made;
  }
  best->taken = true;
  return {best, {}};
}

Attempt<DeviceScratch::Block*> DeviceScratch::make_block(gpu::Device& device, Budget::Grant grant) {
  if (grant.bytes() == 0) return {};
  gpu::RegionAttempt memory = device.allocate(grant.bytes(), gpu::Use::shared);
  if (!memory.value) return {nullptr, memory.refusal};
  ScratchCard card{{}, device.uuid(), grant.bytes(), owner_, ++serials_, resets_, device.vendor()};
  std::string refusal = device.share(memory.value->address(), card.handle);
  if (!refusal.empty()) return {nullptr, std::move(refusal)};
  blocks_.push_back({&device, std::move(grant), std::move(memory.value), card});
  return {&blocks_.back(), {}};
}

void DeviceScratch::give_back(Block& block) {
  const std::lock_guard lock(mutex_);
  block.taken = false;
}

Attempt<std::shared_ptr<gpu::Region>> DeviceScratch::open(gpu::Device& device,
                                                          const ScratchCard& card) {
  if (card.vendor != device.vendor()) return {nullptr, "it is another vendor's"};
  const std::lock_guard lock(mutex_);
  // A stale mapping holds on to memory, and can make the driver refuse the block that replaces it.
  for (auto entry = opened_.lower_bound({card.owner, 0, nullptr});
       entry != opened_.end() && std::get<0>(entry->first) == card.owner;) {
    entry = entry->second.resets < card.resets ? opened_.erase(entry) : std::next(entry);
  }
  const std::tuple key{card.owner, card.serial, &device};
  if (const auto found = opened_.find(key); found != opened_.end())
    return {found->second.memory, {}};

  gpu::RegionAttempt attempt = device.open(card.handle, card.bytes);
  const std::shared_ptr<gpu::Region> memory = std::move(attempt.value);
  if (memory) opened_[key] = {memory, card.resets};
  return {memory, attempt.refusal};
}

bool DeviceScratch::close_all() {
  const std::lock_guard lock(mutex_);
  std::set<gpu::Device*> devices;
  for (const auto& [key, opened] : opened_) devices.insert(std::get<gpu::Device*>(key));
  opened_.clear();
  return std::none_of(devices.begin(), devices.end(),
                      [](gpu::Device* device) { return device->has_faulted(); });
}

void DeviceScratch::leave_allocated() {
  const std::lock_guard lock(mutex_);
  // NOLINTNEXTLINE(bugprone-unused-return-value)
  for (Block& block : blocks_) static_cast<void>(block.memory.release());
}

}  // namespace convoy::engine
