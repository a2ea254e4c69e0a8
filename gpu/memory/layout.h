// Where the bytes of a datatype lie in memory. "Packed" positions count data bytes only, in the
// order in which they are sent.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/numbers.h"
#include "gpu/kernels/parameters.h"

namespace convoy::gpu {

class Layout;

// On the host, when written data is next used. That decides whether it goes into the cache.
enum class Reuse : uint8_t { soon, late };

// The start of some data.
struct Operand {
  char* address = nullptr;
  const Layout* layout = nullptr;  // null if the data is contiguous
  uint64_t packed = 0;             // with a layout, the data bytes to skip
  Format format = Format::stored;
  Reuse reuse = Reuse::soon;
  int pid = 0;  // on the host: whose address it is, if not this process's

  void skip(uint64_t bytes) {
    if (layout == nullptr) {
      address += bytes;
    } else {
      packed += bytes;
    }
  }
  // A power of two that divides these divides every address and length of its runs.
  uint64_t low_bits() const;
  Operand after(uint64_t bytes) const {
    Operand later = *this;
    later.skip(bytes);
    return later;
  }
};

// A range of addresses, relative to some base.
struct Span {
  int64_t begin = 0;
  int64_t end = 0;

  bool empty() const { return begin == end; }
  void include(const Span& other) {
    if (other.empty()) return;
    *this = empty() ? other : Span{std::min(begin, other.begin), std::max(end, other.end)};
  }
  // What `count` copies cover, each `stride` further on.
  Span repeated(uint64_t count, int64_t stride) const {
    if (count == 0) return {};
    const int64_t reach = static_cast<int64_t>(count - 1) * stride;
    return {begin + std::min<int64_t>(reach, 0), end + std::max<int64_t>(reach, 0)};
  }
  Span shifted(int64_t offset) const { return {begin + offset, end + offset}; }
};

// Whether another allocation could lie in the gaps of an element with so much data.
inline bool has_wide_gaps(const Span& element, uint64_t bytes) {
  return element.end - element.begin >= static_cast<int64_t>(bytes + 4 * kKiB);
}

// An endless array of one datatype. Its size follows the constructor calls, not the data.
class Layout : public std::enable_shared_from_this<Layout> {
 public:
  // The root, which repeats without end, comes first.
  const std::vector<LayoutNode>& table() const { return table_; }
  const std::vector<uint32_t>& lists() const { return lists_; }
  // Whether its parts were placed by their addresses, and so may lie in different allocations.
  bool may_span_allocations() const { return may_span_allocations_; }
  // The largest power of two, up to 16, that divides every offset and length.
  uint64_t grain() const { return grain_; }

  // For another process of the same build.
  std::string serialise() const;
  static std::shared_ptr<const Layout> deserialise(std::string_view bytes);

  // The start of `bytes` of data at `base`; without a layout if they are contiguous.
  Operand operand(const void* base, uint64_t bytes) const;
  // Covers the whole elements that hold these data bytes.
  Span span(uint64_t packed, uint64_t bytes) const;

  // Calls visit(offset, length) for the runs of bytes, in order.
  template <class Visit>
  void each_run(uint64_t packed, uint64_t bytes, const Visit& visit) const;

 private:
  friend class LayoutBuilder;

  // So many data bytes of a node that lies at `base`, after the first `skip`.
  struct Stretch {
    const LayoutNode* node;
    int64_t base;
    uint64_t skip;
    uint64_t bytes;
  };
  // A stretch that is under way. Its base and skip are those of the current repetition.
  struct Level : Stretch {
    uint32_t child;
  };

  uint64_t listed(const LayoutNode& list, uint64_t index) const {
    return uint64_t{list.unit} * lists_[list.list + index];
  }
  // The data bytes before a child.
  uint64_t start_of(const LayoutNode& parent, uint32_t child) const {
    if (child == parent.children) return parent.bytes;
    if (parent.unit == 0) return table_[parent.first + child].packed;
    return parent.equal_bytes != 0 ? child * parent.equal_bytes
                                   : listed(parent, uint64_t{parent.children} + child);
  }
  uint32_t child_at(const LayoutNode& parent, uint64_t skip) const;
  Stretch next_child(Level& level) const {
    const LayoutNode& parent = *level.node;
    if (level.child == parent.children)
      level = {{&parent, level.base + parent.stride, 0, level.bytes}, 0};
    const uint32_t child = level.child++;
    const bool is_list = parent.unit != 0;
    const Stretch stretch{&table_[parent.first + (is_list ? 0 : child)],
                          level.base + (is_list ? static_cast<int64_t>(listed(parent, child)) : 0),
                          level.skip - start_of(parent, child),
                          std::min(level.bytes, start_of(parent, child + 1) - level.skip)};
    level.skip += stretch.bytes;
    level.bytes -= stretch.bytes;
    return stretch;
  }

  std::vector<LayoutNode> table_;
  std::vector<uint32_t> lists_;
  size_t depth_ = 0;  // of nodes with children
  bool may_span_allocations_ = false;
  uint64_t grain_ = 1;
  uint64_t size_ = 0;
  int64_t extent_ = 0;
  Span element_;
};

inline uint64_t Operand::low_bits() const {
  return reinterpret_cast<uintptr_t>(address) | packed | (layout == nullptr ? 0 : layout->grain());
}

// Without recursion, since a type may be nested as deeply as the program likes.
template <class Visit>
void Layout::each_run(uint64_t packed, uint64_t bytes, const Visit& visit) const {
  if (bytes == 0) return;
  std::array<Level, 8> shallow;
  std::vector<Level> deep(depth_ > shallow.size() ? depth_ : 0);
  Level* const bottom = deep.empty() ? shallow.data() : deep.data();
  Level* top = bottom;
  for (Stretch next{table_.data(), 0, packed, bytes};; next = next_child(top[-1])) {
    const LayoutNode& node = *next.node;
    next.base += node.offset;
    if (next.skip >= node.bytes) {
      next.base += static_cast<int64_t>(next.skip / node.bytes) * node.stride;
      next.skip %= node.bytes;
    }
    if (node.children > 0) {
      *top++ = {next, next.skip == 0 ? 0 : child_at(node, next.skip)};
      continue;
    }
    for (; next.bytes > 0; next.base += node.stride, next.skip = 0) {
      const uint64_t here = std::min(next.bytes, node.bytes - next.skip);
      visit(next.base + static_cast<int64_t>(next.skip), here);
      next.bytes -= here;
    }
    while (top != bottom && top[-1].bytes == 0) --top;
    if (top == bottom) return;
  }
}

// Builds a layout from the inside out, merging whatever is regular.
class LayoutBuilder {
 public:
  static LayoutNode run(uint64_t bytes) { return {0, 0, bytes, 1, 0, 0, 0}; }
  static LayoutNode shift(LayoutNode node, int64_t offset) {
    node.offset += offset;
    return node;
  }
  LayoutNode repeat(LayoutNode node, uint64_t count, int64_t stride);
  LayoutNode sequence(const std::vector<LayoutNode>& nodes);
  void note_addresses() { has_addresses_ = true; }

  // `covered` is the span of one element's data. The builder is spent afterwards.
  std::shared_ptr<const Layout> finish(const LayoutNode& element, int64_t extent, Span covered);

 private:
  LayoutNode as_one_repetition(LayoutNode node, int64_t stride);
  std::optional<LayoutNode> as_list(const std::vector<LayoutNode>& nodes);

  std::vector<LayoutNode> table_ = {LayoutNode{}};
  std::vector<uint32_t> lists_;
  bool has_addresses_ = false;
};

// Calls visit(address, length) for each run.
template <class Visit>
void each_run(const Operand& data, uint64_t bytes, const Visit& visit) {
  if (data.layout == nullptr) return visit(data.address, bytes);
  data.layout->each_run(data.packed, bytes, [&](int64_t offset, uint64_t length) {
    visit(displace(data.address, offset), length);
  });
}

// Calls visit(to, from, length) for each run that is contiguous at both ends.
template <class Visit>
void each_common_run(const Operand& to, const Operand& from, uint64_t bytes, const Visit& visit) {
  uint64_t done = 0;
  each_run(to, bytes, [&](char* target, uint64_t length) {
    each_run(from.after(done), length, [&](const char* source, uint64_t part) {
      visit(target, source, part);
      target += part;
    });
    done += length;
  });
}

}  // namespace convoy::gpu
