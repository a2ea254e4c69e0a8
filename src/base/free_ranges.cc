#include "base/free_ranges.h"

namespace convoy {

void FreeRanges::add(uint64_t start, uint64_t bytes) {
  by_start_.emplace(start, bytes);
  by_size_.emplace(bytes, start);
  total_ += bytes;
}

void FreeRanges::remove(ByStart::iterator range) {
  by_size_.erase({range->second, range->first});
  total_ -= range->second;
  by_start_.erase(range);
}

std::optional<uint64_t> FreeRanges::take(uint64_t bytes) {
  const auto best = by_size_.lower_bound({bytes, 0});
  if (best == by_size_.end()) return std::nullopt;
  const auto [size, start] = *best;
  remove(by_start_.find(start));
  if (size > bytes) add(start + bytes, size - bytes);
  return start;
}

void FreeRanges::give_back(uint64_t start, uint64_t bytes) {
  auto next = by_start_.lower_bound(start);
  if (next != by_start_.end() && next->first == start + bytes) {
    bytes += next->second;
    remove(next++);
  }
  if (next != by_start_.begin()) {
    const auto before = std::prev(next);
    if (before->first + before->second == start) {
      start = before->first;
      bytes += before->second;
      remove(before);
    }
  }
  add(start, bytes);
}

}  // namespace convoy
