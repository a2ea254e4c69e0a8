#include "gpu/memory/layout.h"

#include <limits>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "gpu/kernels/move.h"

namespace convoy::gpu {
namespace {

uint64_t total_bytes(const LayoutNode& node) { return node.bytes * node.count; }
bool is_one_run(const LayoutNode& node) { return node.children == 0 && node.count == 1; }

constexpr uint64_t kMaxWord = std::numeric_limits<uint32_t>::max();

bool are_equally_long(const std::vector<LayoutNode>& nodes) {
  return std::all_of(nodes.begin(), nodes.end(), [&](const LayoutNode& node) {
    return total_bytes(node) == total_bytes(nodes[0]);
  });
}

// A node of which each of these is the beginning, if there is one.
std::optional<LayoutNode> common_shape(const std::vector<LayoutNode>& nodes) {
  const LayoutNode& longest = *std::max_element(
      nodes.begin(), nodes.end(),
      [](const LayoutNode& a, const LayoutNode& b) { return total_bytes(a) < total_bytes(b); });
  const auto begins_it = [&](const LayoutNode& node) {
    if (is_one_run(node) && longest.children == 0) return node.bytes <= longest.bytes;
    return node.children == longest.children && node.first == longest.first &&
           node.bytes == longest.bytes && (node.count == 1 || node.stride == longest.stride);
  };
  return std::all_of(nodes.begin(), nodes.end(), begins_it) ? std::optional(longest) : std::nullopt;
}

// With runs that touch as one.
std::vector<LayoutNode> joined(const std::vector<LayoutNode>& nodes) {
  std::vector<LayoutNode> result;
  for (const LayoutNode& node : nodes) {
    if (total_bytes(node) == 0) continue;
    if (!result.empty() && is_one_run(result.back()) && is_one_run(node) &&
        result.back().offset + static_cast<int64_t>(result.back().bytes) == node.offset) {
      result.back().bytes += node.bytes;
    } else {
      result.push_back(node);
    }
  }
  return result;
}

// The tables follow it.
struct SerialisedLayout {
  uint64_t nodes;
  uint64_t words;
  uint64_t depth;
  uint64_t may_span_allocations;
  uint64_t grain;
  uint64_t size;
  int64_t extent;
  Span element;
};

}  // namespace

std::string Layout::serialise() const {
  const SerialisedLayout head{
      table_.size(), lists_.size(), depth_,  may_span_allocations_ ? 1U : 0U,
      grain_,        size_,         extent_, element_};
  return std::string(reinterpret_cast<const char*>(&head), sizeof head)
      .append(reinterpret_cast<const char*>(table_.data()), table_.size() * sizeof(LayoutNode))
      .append(reinterpret_cast<const char*>(lists_.data()), lists_.size() * sizeof(uint32_t));
}

std::shared_ptr<const Layout> Layout::deserialise(std::string_view bytes) {
  const auto take = [&](void* to, size_t size) {
    bytes.remove_prefix(bytes.copy(static_cast<char*>(to), size));
  };
  SerialisedLayout head{};
  take(&head, sizeof head);
  auto layout = std::make_shared<Layout>();
  layout->table_.resize(head.nodes);
  layout->lists_.resize(head.words);
  take(layout->table_.data(), head.nodes * sizeof(LayoutNode));
  take(layout->lists_.data(), head.words * sizeof(uint32_t));
  layout->depth_ = head.depth;
  layout->may_span_allocations_ = head.may_span_allocations != 0;
  layout->grain_ = head.grain;
  layout->size_ = head.size;
  layout->extent_ = head.extent;
  layout->element_ = head.element;
  return layout;
}

uint32_t Layout::child_at(const LayoutNode& parent, uint64_t skip) const {
  return find_child(parent.children, skip, [&](uint32_t child) { return start_of(parent, child); });
}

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

// Nothing if they differ in shape, or lie too far apart for a word.
std::optional<LayoutNode> LayoutBuilder::as_list(const std::vector<LayoutNode>& nodes) {
  std::optional<LayoutNode> shape = common_shape(nodes);
  if (!shape) return std::nullopt;
  const bool equal = are_equally_long(nodes);
  const auto [lowest, highest] = std::minmax_element(
      nodes.begin(), nodes.end(),
      [](const LayoutNode& a, const LayoutNode& b) { return a.offset < b.offset; });
  shape->offset = lowest->offset;
  const auto place = [&](const LayoutNode& node) -> uint64_t {
    return node.offset - shape->offset;
  };
  uint64_t unit = 0;
  uint64_t bytes = 0;
  for (const LayoutNode& node : nodes) {
    unit = std::gcd(std::gcd(unit, place(node)), total_bytes(node));
    bytes += total_bytes(node);
  }
  const uint64_t largest = std::max(place(*highest), equal ? 0 : bytes) / unit;
  if (std::max({unit, largest, lists_.size() + 2 * nodes.size()}) > kMaxWord) return std::nullopt;

  const LayoutNode list{0,
                        0,
                        bytes,
                        1,
                        0,
                        static_cast<uint32_t>(table_.size()),
                        static_cast<uint32_t>(nodes.size()),
                        static_cast<uint32_t>(unit),
                        static_cast<uint32_t>(lists_.size()),
                        equal ? total_bytes(nodes[0]) : 0};
  table_.push_back(*shape);
  for (const LayoutNode& node : nodes) lists_.push_back(place(node) / unit);
  uint64_t before = 0;
  for (size_t i = 0; !equal && i < nodes.size(); before += total_bytes(nodes[i++])) {
    lists_.push_back(before / unit);
  }
  return list;
}

LayoutNode LayoutBuilder::sequence(const std::vector<LayoutNode>& nodes) {
  std::vector<LayoutNode> children = joined(nodes);
  if (children.size() <= 1) return children.empty() ? run(0) : children[0];
  if (table_.size() + children.size() > kMaxWord) fail("the datatype has too many parts");
  // Equal lengths take one word each, and need no search, so joining a few is no gain.
  const bool apart = 2 * children.size() > nodes.size() && are_equally_long(nodes);
  if (const std::optional<LayoutNode> list = as_list(apart ? nodes : children)) return *list;

  const auto first = static_cast<uint32_t>(table_.size());
  uint64_t packed = 0;
  for (LayoutNode& child : children)
    child.packed = std::exchange(packed, packed + total_bytes(child));
  table_.insert(table_.end(), children.begin(), children.end());
  return {0, 0, packed, 1, 0, first, static_cast<uint32_t>(children.size())};
}

std::shared_ptr<const Layout> LayoutBuilder::finish(const LayoutNode& element, int64_t extent,
                                                    Span covered) {
  auto layout = std::make_shared<Layout>();
  const LayoutNode root = as_one_repetition(element, extent);
  table_[0] = root;
  uint64_t bits = kWidestAccess;
  // Children come before their parents, but for the root.
  std::vector<size_t> depths(table_.size());
  for (size_t i = 1; i <= table_.size(); ++i) {
    LayoutNode& node = table_[i % table_.size()];
    node.reciprocal = UINT64_MAX / std::max<uint64_t>(node.bytes, 1);
    node.equal_reciprocal = UINT64_MAX / std::max<uint64_t>(node.equal_bytes, 1);
    bits |= node.offset | node.bytes | node.stride | node.unit;
    if (node.children == 0) continue;
    const auto first = depths.begin() + node.first;
    depths[i % table_.size()] =
        1 + *std::max_element(first, first + (node.unit != 0 ? 1 : node.children));
  }
  layout->depth_ = depths[0];
  layout->may_span_allocations_ = has_addresses_ && has_wide_gaps(covered, total_bytes(element));
  layout->lists_ = std::move(lists_);
  layout->grain_ = bits & -bits;
  layout->size_ = total_bytes(element);
  layout->extent_ = extent;
  layout->element_ = covered;
  layout->table_ = std::move(table_);
  return layout;
}

}  // namespace convoy::gpu
