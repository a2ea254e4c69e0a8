#include "transport/host/shared_pool.h"

#include <sys/mman.h>

#include "base/numbers.h"

namespace convoy::transport {

SharedPool::Own* SharedPool::find(const SharedLease& lease) {
  for (Own& own : own_) {
    if (own.segment->address().nonce == lease.segment.nonce) return &own;
  }
  return nullptr;
}

void SharedPool::reclaim() {
  retired_.remove_if([&](const Retired& retired) {
    if (!retired.is_reusable()) return false;
    Own& own = *find(retired.lease);
    if (retired.dirty > 0)
      madvise(own.segment->data() + retired.lease.start, retired.dirty, MADV_REMOVE);
    own.free.give_back(retired.lease.start, retired.lease.bytes);
    return true;
  });
}

Attempt<SharedLease> SharedPool::take(uint64_t bytes, uint64_t ample) {
  constexpr uint64_t kLargestPage = 64 * kKiB;
  bytes = round_up(bytes, kLargestPage);
  const std::lock_guard lock(mutex_);
  // As when a program makes and frees one communicator after another.
  if (!retired_.empty() && retired_.back().is_reusable() && retired_.back().lease.bytes == bytes &&
      retired_.back().dirty == 0) {
    const SharedLease lease = retired_.back().lease;
    retired_.pop_back();
    return {lease, {}};
  }
  reclaim();
  for (Own& own : own_) {
    if (const std::optional<uint64_t> start = own.free.take(bytes))
      return {{own.segment->address(), own.bytes, *start, bytes}, {}};
  }
  own_.remove_if([](const Own& own) { return own.free.total() == own.bytes; });
  uint64_t size = round_up(std::max(bytes, ample), kLargestPage);
  SharedSegment::Result made = SharedSegment::create(size);
  if (!made.value && size > bytes) made = SharedSegment::create(size = bytes);
  if (!made.value) return {{}, made.refusal};
  Own& own = own_.emplace_back(std::move(made.value), size);
  return {{own.segment->address(), size, own.free.take(bytes).value_or(0), bytes}, {}};
}

void SharedPool::give_back(const SharedLease& lease) {
  const std::lock_guard lock(mutex_);
  find(lease)->free.give_back(lease.start, lease.bytes);
}

void SharedPool::give_back_after(const SharedLease& lease, const std::atomic<int>& left, int users,
                                 uint64_t dirty) {
  const std::lock_guard lock(mutex_);
  retired_.push_back({lease, &left, users, dirty});
}

std::shared_ptr<SharedSegment> SharedPool::segment_of(const SharedLease& lease) {
  const std::lock_guard lock(mutex_);
  const Own* own = find(lease);
  return own != nullptr ? own->segment : nullptr;
}

}  // namespace convoy::transport
