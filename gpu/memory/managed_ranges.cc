#include "gpu/memory/managed_ranges.h"

namespace convoy::gpu {

void ManagedRanges::note(uintptr_t begin, uintptr_t end, bool is_managed) {
  if (!is_managed && !any_) return;
  const std::lock_guard lock(mutex_);
  for (auto old = begins_.upper_bound(begin); old != begins_.end() && old->second < end;)
    old = begins_.erase(old);
  if (is_managed) begins_[end] = begin;
  any_ = !begins_.empty();
}

bool ManagedRanges::may_hold(const Operand& data, uint64_t bytes) const {
  if (!any_) return false;
  const Span span = data.layout != nullptr ? data.layout->span(data.packed, bytes)
                                           : Span{0, static_cast<int64_t>(bytes)};
  const auto base = reinterpret_cast<uintptr_t>(data.address);
  const std::lock_guard lock(mutex_);
  const auto first = begins_.upper_bound(base + span.begin);
  return first != begins_.end() && first->second < base + span.end;
}

}  // namespace convoy::gpu
