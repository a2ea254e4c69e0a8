#pragma once

#include <cstdint>
#include <map>
#include <memory_resource>
#include <optional>
#include <set>

namespace convoy {

// Which parts of a block of memory are free. For one thread at a time.
class FreeRanges {
 public:
  explicit FreeRanges(uint64_t bytes) { add(0, bytes); }

  // The start of the smallest free range that is large enough.
  std::optional<uint64_t> take(uint64_t bytes);
  void give_back(uint64_t start, uint64_t bytes);
  uint64_t total() const { return total_; }

 private:
  using ByStart = std::pmr::map<uint64_t, uint64_t>;

  void add(uint64_t start, uint64_t bytes);
  void remove(ByStart::iterator range);

  std::pmr::unsynchronized_pool_resource nodes_;  // so that a warm call allocates nothing
  ByStart by_start_{&nodes_};
  std::pmr::set<std::pair<uint64_t, uint64_t>> by_size_{&nodes_};
  uint64_t total_ = 0;
};

}  // namespace convoy
