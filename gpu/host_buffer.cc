#include "gpu/host_buffer.h"

#include "base/immortal.h"
#include "base/mapping.h"
#include "gpu/device.h"

namespace convoy::gpu {
namespace {

struct HostSlab final : Slab {
  HostSlab(Device& owner, uint64_t size)
      : Slab(owner, size), memory(size), pinned(owner.pin(memory.address(), size).value) {}

  Mapping memory;
  std::unique_ptr<Region> pinned;  // null if that was refused
};

struct PinnedPool {
  // Without a bounce buffer, data with gaps would take a copy for each run.
  static constexpr uint64_t kReserved = 32 * kMiB;

  SlabPool common{kMaxPinned - kReserved, {2 * kMiB, 2 * kMiB, kLargestPinnedBuffer}};
  SlabPool reserve{kReserved, {8 * kMiB, 8 * kMiB, 8 * kMiB}};
};

}  // namespace

HostBuffer::HostBuffer(Device& device, uint64_t bytes, Use use) : device_(device) {
  const auto make = [&](uint64_t size) {
    return Attempt<std::shared_ptr<Slab>>{std::make_shared<HostSlab>(device, size), {}};
  };
  auto& pool = immortal<PinnedPool>();
  if (bytes <= kLargestPinnedBuffer) pooled_ = pool.common.take(device, bytes, make).value;
  if (!pooled_ && use == Use::bounce) pooled_ = pool.reserve.take(device, bytes, make).value;
  if (pooled_) {
    address_ = pooled_.slab<HostSlab>().memory.address() + pooled_.offset();
  } else if (bytes < 128 * kKiB) {
    // A process may have only so many mappings.
    address_ = static_cast<char*>(operator new(bytes, std::align_val_t{kCacheLine}));
    pageable_.reset(address_,
                    [](void* own) { operator delete(own, std::align_val_t{kCacheLine}); });
  } else {
    const auto mapping = std::make_shared<Mapping>(bytes);
    // It would spend most of its life in page faults.
    if (use != Use::sparse && bytes >= 2 * kMiB) mapping->prefer_huge_pages();
    address_ = mapping->address();
    pageable_ = mapping;
  }
}

HostBuffer::~HostBuffer() {
  if ((!pooled_ && !pageable_) || !device_.has_abandoned_work()) return;
  device_.keep_for_abandoned_work(pooled_ ? std::make_shared<Lease>(std::move(pooled_))
                                          : std::move(pageable_));
}

char* address_for_kernels(const Device& device, const char* address) {
  char* found = nullptr;
  const auto look = [&](Slab& any) {
    const auto& slab = static_cast<HostSlab&>(any);
    const uint64_t offset =
        reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(slab.memory.address());
    if (offset < slab.bytes && &slab.device == &device && slab.pinned) {
      found = slab.pinned->address() + offset;
    }
  };
  immortal<PinnedPool>().common.each(look);
  if (found == nullptr) immortal<PinnedPool>().reserve.each(look);
  return found;
}

void drop_host_buffers_of(const Device& device) {
  const auto is_its = [&](Slab& slab) { return &slab.device == &device; };
  immortal<PinnedPool>().common.drop(is_its);
  immortal<PinnedPool>().reserve.drop(is_its);
}

}  // namespace convoy::gpu
