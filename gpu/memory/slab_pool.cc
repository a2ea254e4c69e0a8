#include "gpu/memory/slab_pool.h"

#include <algorithm>

#include "base/numbers.h"

namespace convoy::gpu {
namespace {

// Suits every access, and keeps leases off each other's cache lines.
constexpr uint64_t kLeaseAlignment = 256;

Lease cut(const std::shared_ptr<Slab>& slab, uint64_t bytes) {
  const std::lock_guard lock(slab->mutex);
  const std::optional<uint64_t> offset = slab->free.take(bytes);
  return offset ? Lease(slab, *offset, bytes) : Lease();
}

}  // namespace

Lease& Lease::operator=(Lease&& other) noexcept {
  const Lease old(std::move(*this));
  slab_ = std::move(other.slab_);
  offset_ = other.offset_;
  bytes_ = other.bytes_;
  return *this;
}

Lease::~Lease() {
  if (!slab_) return;
  const std::lock_guard lock(slab_->mutex);
  slab_->free.give_back(offset_, bytes_);
}

Attempt<Lease> SlabPool::take(Device& device, uint64_t bytes, Make make) {
  bytes = round_up(std::max<uint64_t>(bytes, 1), kLeaseAlignment);
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Slab>& slab : slabs_) {
    if (&slab->device != &device) continue;
    if (Lease lease = cut(slab, bytes)) return {std::move(lease), {}};
  }
  auto [slab, refusal] = grow(device, round_up(bytes + sizes_.header, sizes_.unit), make);
  if (!slab) return Attempt<Lease>::refused(std::move(refusal));
  return {cut(slabs_.emplace_back(std::move(slab)), bytes), {}};
}

Attempt<std::shared_ptr<Slab>> SlabPool::grow(const Device& device, uint64_t bytes, Make make) {
  constexpr unsigned kMaxSkips = 64;
  uint64_t held = 0;
  uint64_t held_there = 0;
  for (const std::shared_ptr<Slab>& slab : slabs_) {
    held += slab->bytes;
    if (&slab->device == &device) held_there += slab->bytes;
  }
  const uint64_t room = round_down(cap_ - held, sizes_.unit);
  if (bytes > room) return {};
  if (bytes >= refused_bytes_ && skips_left_ > 0) {
    --skips_left_;
    return {nullptr, refusal_};
  }
  // In steps of four, so that few small slabs are left over once large leases are wanted.
  uint64_t ample = sizes_.first;
  while (ample < sizes_.largest && (ample <= held_there || ample < bytes)) ample *= 4;
  // The process may come to use many more devices.
  if (held_there == 0 && held > 0) ample = std::min(ample, round_down(room / 8, sizes_.unit));
  ample = std::clamp(std::min(ample, sizes_.largest), bytes, room);
  Attempt<std::shared_ptr<Slab>> made = make(ample);
  if (!made.value && ample > bytes) made = make(bytes);
  if (!made.value) {
    refusal_ = made.refusal;
    refused_bytes_ = bytes;
    skips_left_ = skips_ = std::min(2 * skips_ + 1, kMaxSkips);
  } else if (bytes >= refused_bytes_) {
    refused_bytes_ = UINT64_MAX;
    skips_ = 0;
  }
  return made;
}

uint64_t SlabPool::bytes_left() {
  uint64_t left = cap_;
  each([&](Slab& slab) {
    const std::lock_guard lock(slab.mutex);
    left -= slab.bytes - slab.free.total();
  });
  return left;
}

bool SlabPool::drop(FunctionRef<bool(Slab&)> chosen) {
  const std::lock_guard lock(mutex_);
  const auto end = std::remove_if(slabs_.begin(), slabs_.end(),
                                  [&](const std::shared_ptr<Slab>& slab) { return chosen(*slab); });
  const bool any = end != slabs_.end();
  slabs_.erase(end, slabs_.end());
  return any;
}

void SlabPool::each(FunctionRef<void(Slab&)> visit) {
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Slab>& slab : slabs_) visit(*slab);
}

}  // namespace convoy::gpu
