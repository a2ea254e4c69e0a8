#include "transport/device/buffer_cache.h"

#include <algorithm>

#include "gpu/discovery/runtimes.h"

namespace convoy::transport {

namespace {

// 0 if the driver gives none.
uint64_t id_of_buffer(gpu::Device& device, const void* address) {
  uint64_t id = 0;
  return device.refusal(device.context().buffer_id(address, id)).empty() ? id : 0;
}

}  // namespace

// Managed, pool and virtual memory stay without an export.
BufferExport BufferExport::of(gpu::Device& device, const void* address) {
  static std::atomic<uint64_t> own_ids = uint64_t{1} << 63U;
  BufferExport made{{}, id_of_buffer(device, address)};
  if (made.id == 0) made.id = ++own_ids;
  void* base = nullptr;
  if (gpu::locate(address).managed ||
      !device.refusal(device.attempt(&gpu::Context::range_of, address, base, made.bytes)).empty() ||
      !made.memory.make(device, base).empty()) {
    return {};
  }
  made.base = reinterpret_cast<uintptr_t>(base);
  return made;
}

bool BufferCache::describe(gpu::Device& device, const void* address, BufferExport& exported) {
  constexpr size_t kMaxExports = 4096;
  const uint64_t id = id_of_buffer(device, address);
  if (id == 0) return false;
  const std::lock_guard lock(mutex_);
  if (described_.size() >= kMaxExports) described_.clear();
  const auto [known, is_new] = described_.try_emplace({&device, id});
  if (is_new) {
    BufferExport made = BufferExport::of(device, address);
    // Convoy does not see the program free the memory, and so could not withdraw it in time.
    if (!made.memory.has_descriptor()) known->second = made;
    made.memory.withdraw();
  }
  exported = known->second;
  return exported.bytes > 0;
}

Attempt<std::shared_ptr<gpu::Region>> BufferCache::open(gpu::Device& device, int owner,
                                                        const BufferExport& exported) {
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(opened_.begin(), opened_.end(), [&](const Opened& known) {
    return known.owner == owner && known.exported.id == exported.id && known.device == &device &&
           known.exported.base == exported.base;
  });
  if (found != opened_.end()) {
    opened_.splice(opened_.begin(), opened_, found);
    return {found->memory, {}};
  }
  // The owner has freed whatever lay at these addresses, and the driver would refuse its successor.
  opened_.remove_if([&](const Opened& known) {
    return known.owner == owner && known.exported.id != exported.id &&
           known.exported.base < exported.base + exported.bytes &&
           exported.base < known.exported.base + known.exported.bytes;
  });
  gpu::RegionAttempt attempt = exported.memory.open(device, exported.bytes);
  // It may lack the room, or know of an overlap that the addresses do not show.
  if (!attempt.value && close_unused_while_locked())
    attempt = exported.memory.open(device, exported.bytes);
  if (!attempt.value) return {nullptr, attempt.refusal};
  opened_.push_front({&device, owner, exported, std::move(attempt.value)});
  return {opened_.front().memory, {}};
}

void BufferCache::trim() {
  const std::lock_guard lock(mutex_);
  for (auto entry = opened_.end(); entry != opened_.begin() && opened_.size() > most_mappings_;) {
    if ((--entry)->memory.use_count() == 1) entry = opened_.erase(entry);
  }
}

bool BufferCache::close_unused_while_locked() {
  const size_t before = opened_.size();
  opened_.remove_if([](const Opened& known) { return known.memory.use_count() == 1; });
  return opened_.size() < before;
}

bool BufferCache::close_unused() {
  const std::lock_guard lock(mutex_);
  return close_unused_while_locked();
}

void BufferCache::close_all() {
  const std::lock_guard lock(mutex_);
  opened_.clear();
}

}  // namespace convoy::transport
