// Where the bytes of a datatype lie in memory. "Packed" positions count data bytes only, in the
// order in which they are sent.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/numbers.h"
#include "gpu/kernels/parameters.h"

namespace convoy::gpu {

class Layout;

// On the host, when written data is next used. That decides whether it goes into the cache.
enum class Reuse : uint8_t { soon, late, by_another_core };

// The start of some data.
struct Operand {
  char* address = nullptr;
  const Layout* layout = nullptr;  // null if the data is contiguous
  uint64_t packed = 0;             // with a layout, the data bytes to skip
  Format format = Format::stored;
  Reuse reuse = Reuse::soon;
  int process = 0;  // on the host: whose address it is, if not this process's

  void skip(uint64_t bytes) {
    if (layout == nullptr) {
      address += bytes;
    } else {
      packed += bytes;
    }
  }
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

// An endless array of one datatype. Its size follows the constructor calls, not the data.
class Layout : public std::enable_shared_from_this<Layout> {
 public:
  // The root, which repeats without end, comes first.
  const std::vector<LayoutNode>& table() const { return table_; }
  // The largest power of two, up to 16, that divides every offset and length.
  uint64_t grain() const { return grain_; }

  // The start of `bytes` of data at `base`; without a layout if they are contiguous.
  Operand operand(const void* base, uint64_t bytes) const;
  // Covers the whole elements that hold these data bytes.
  Span span(uint64_t packed, uint64_t bytes) const;

  // Calls visit(offset, length) for the runs of bytes, in order.
  template <class Visit>
  void each_run(uint64_t packed, uint64_t bytes, const Visit& visit) const {
    if (bytes > 0) walk(table_[0], 0, packed, bytes, visit);
  }

 private:
  friend class LayoutBuilder;

  template <class Visit>
  void walk(const LayoutNode& node, int64_t base, uint64_t skip, uint64_t bytes,
            const Visit& visit) const {
    base += node.offset;
    if (skip >= node.bytes) {
      base += static_cast<int64_t>(skip / node.bytes) * node.stride;
      skip %= node.bytes;
    }
    for (; bytes > 0; base += node.stride, skip = 0) {
      const uint64_t here = std::min(bytes, node.bytes - skip);
      bytes -= here;
      if (node.children == 0) {
        visit(base + static_cast<int64_t>(skip), here);
        continue;
      }
      const LayoutNode* child = &table_[node.first];
      if (skip > 0) {
        child = std::partition_point(child, child + node.children,
                                     [&](const LayoutNode& c) { return c.packed <= skip; }) -
                1;
      }
      for (const uint64_t end = skip + here; skip < end; ++child) {
        const uint64_t stop = std::min(end, child->packed + child->bytes * child->count);
        walk(*child, base, skip - child->packed, stop - skip, visit);
        skip = stop;
      }
    }
  }

  std::vector<LayoutNode> table_;
  uint64_t grain_ = 1;
  uint64_t size_ = 0;
  int64_t extent_ = 0;
  Span element_;
};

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

  // `covered` is the span of one element's data. The builder is spent afterwards.
  std::shared_ptr<const Layout> finish(const LayoutNode& element, int64_t extent, Span covered);

 private:
  LayoutNode as_one_repetition(LayoutNode node, int64_t stride);

  std::vector<LayoutNode> table_ = {LayoutNode{}};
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
