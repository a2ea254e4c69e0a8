#include "gpu/layout.h"

#include <limits>

#include "base/error.h"

namespace convoy::gpu {
namespace {

uint64_t total_bytes(const LayoutNode& node) { return node.bytes * node.count; }
bool is_one_run(const LayoutNode& node) { return node.children == 0 && node.count == 1; }

}  // namespace

Operand Layout::operand(const void* base, uint64_t bytes) const {
  const LayoutNode& root = table_[0];
  const bool gapless = root.stride == static_cast<int64_t>(root.bytes) || bytes <= root.bytes;
  if (root.children == 0 && gapless) return {displace(base, root.offset)};
  return {displace(base, 0), this};
}

Span Layout::span(uint64_t packed, uint64_t bytes) const {
  const uint64_t first = packed / size_;
  return element_.shifted(static_cast<int64_t>(first) * extent_)
      .repeated(divide_up(packed + bytes, size_) - first, extent_);
}

// The same data, as a node whose count can be multiplied to repeat it every `stride` bytes.
LayoutNode LayoutBuilder::as_one_repetition(LayoutNode node, int64_t stride) {
  if (node.count == 1) node.stride = stride;
  if (static_cast<int64_t>(node.count) * node.stride == stride) return node;
  table_.push_back(node);
  return {0, 0, total_bytes(node), 1, stride, static_cast<uint32_t>(table_.size() - 1), 1};
}

LayoutNode LayoutBuilder::repeat(LayoutNode node, uint64_t count, int64_t stride) {
  if (count == 0 || total_bytes(node) == 0) return run(0);
  if (count == 1) return node;
  if (is_one_run(node) && stride == static_cast<int64_t>(node.bytes)) {
    node.bytes *= count;
    return node;
  }
  node = as_one_repetition(node, stride);
  node.count *= count;
  return node;
}

LayoutNode LayoutBuilder::sequence(const std::vector<LayoutNode>& nodes) {
  const size_t first = table_.size();
  uint64_t packed = 0;
  for (LayoutNode node : nodes) {
    if (total_bytes(node) == 0) continue;
    LayoutNode& last = table_.back();
    if (table_.size() > first && is_one_run(last) && is_one_run(node) &&
        last.offset + static_cast<int64_t>(last.bytes) == node.offset) {
      last.bytes += node.bytes;
    } else {
      node.packed = packed;
      table_.push_back(node);
    }
    packed += total_bytes(node);
  }
  if (table_.size() > std::numeric_limits<uint32_t>::max()) fail("the datatype has too many parts");
  const auto children = static_cast<uint32_t>(table_.size() - first);
  if (children > 1) return {0, 0, packed, 1, 0, static_cast<uint32_t>(first), children};
  const LayoutNode only = children == 1 ? table_.back() : run(0);
  table_.resize(first);
  return only;
}

std::shared_ptr<const Layout> LayoutBuilder::finish(const LayoutNode& element, int64_t extent,
                                                    Span covered) {
  auto layout = std::make_shared<Layout>();
  const LayoutNode root = as_one_repetition(element, extent);
  table_[0] = root;
  uint64_t bits = kWidestAccess;
  for (const LayoutNode& node : table_) bits |= node.offset | node.bytes | node.stride;
  layout->grain_ = bits & -bits;
  layout->size_ = total_bytes(element);
  layout->extent_ = extent;
  layout->element_ = covered;
  layout->table_ = std::move(table_);
  return layout;
}

}  // namespace convoy::gpu
