#include "gpu/memory/layout.h"

#include <gtest/gtest.h>

#include <random>
#include <utility>

namespace convoy::gpu {
namespace {

// A node, and the offset of each of its bytes.
struct Modelled {
  LayoutNode node;
  std::vector<int64_t> offsets;
};

Modelled random_node(LayoutBuilder& builder, std::mt19937& random, int depth) {
  const auto below = [&](int limit) { return static_cast<int64_t>(random() % limit); };
  Modelled made;
  const auto append = [&](const Modelled& part, int64_t shift) {
    for (const int64_t offset : part.offsets) made.offsets.push_back(offset + shift);
  };
  if (depth == 0) {
    made.node = LayoutBuilder::run(below(4));
    for (uint64_t i = 0; i < made.node.bytes; ++i) made.offsets.push_back(static_cast<int64_t>(i));
  } else if (below(2) == 0) {
    const Modelled inner = random_node(builder, random, depth - 1);
    const int64_t count = below(4);
    // Often a stride that lets the builder merge.
    const int64_t stride =
        below(2) == 0 ? static_cast<int64_t>(inner.offsets.size()) : below(13) - 4;
    made.node = builder.repeat(inner.node, count, stride);
    for (int64_t i = 0; i < count; ++i) append(inner, i * stride);
  } else {
    std::vector<LayoutNode> nodes(below(4));
    for (LayoutNode& node : nodes) {
      const Modelled part = random_node(builder, random, static_cast<int>(below(depth)));
      const int64_t shift =
          below(2) == 0 ? static_cast<int64_t>(made.offsets.size()) : below(9) - 4;
      node = LayoutBuilder::shift(part.node, shift);
      append(part, shift);
    }
    made.node = builder.sequence(nodes);
  }
  return made;
}

TEST(Layout, VisitsAnyRangeOfAnyTreeInOrder) {
  std::mt19937 random(5);
  int tried = 0;
  for (int i = 0; i < 20000; ++i) {
    LayoutBuilder builder;
    const Modelled element = random_node(builder, random, 1 + i % 4);
    const size_t size = element.offsets.size();
    if (size == 0) continue;
    ++tried;
    const auto extent = static_cast<int64_t>(i % 3 == 0 ? size : random() % 20);
    const auto layout = builder.finish(element.node, extent, {});
    const uint64_t skip = random() % (3 * size);
    const uint64_t bytes = 1 + random() % (3 * size);

    std::vector<int64_t> expected;
    for (uint64_t at = skip; at < skip + bytes; ++at) {
      expected.push_back(element.offsets[at % size] + static_cast<int64_t>(at / size) * extent);
    }
    std::vector<int64_t> visited;
    std::array<char, 4096> memory;
    char* base = &memory[2048];
    each_run(layout->operand(base, skip + bytes).after(skip), bytes,
             [&](char* run, uint64_t length) {
               for (uint64_t b = 0; b < length; ++b) visited.push_back(run + b - base);
             });
    ASSERT_EQ(visited, expected) << "tree " << i;
  }
  EXPECT_GT(tried, 5000);
}

TEST(Layout, OfAnIndexedTypeTakesAWordOrTwoForEachBlock) {
  constexpr int kBlocks = 1000;
  for (const int lengths : {1, 3}) {
    for (const int padding : {0, 4}) {
      LayoutBuilder builder;
      std::vector<LayoutNode> blocks;
      std::vector<int64_t> expected;
      for (int i = 0; i < kBlocks; ++i) {
        const int64_t place = int64_t{i * 7919 % kBlocks} * 80 - 4000;
        const int length = 2 + i % lengths;
        blocks.push_back(LayoutBuilder::shift(
            builder.repeat(LayoutBuilder::run(12), length, 12 + padding), place));
        for (int b = 0; b < 12 * length; ++b)
          expected.push_back(place + b + int64_t{b / 12} * padding);
      }
      const auto layout = builder.finish(builder.sequence(blocks), 0, {});
      EXPECT_LE(layout->table().size(), 3);
      EXPECT_EQ(layout->lists().size(), lengths == 1 ? kBlocks : 2 * kBlocks);
      std::vector<int64_t> visited(expected.begin(), expected.begin() + 1001);
      layout->each_run(visited.size(), expected.size() - visited.size(),
                       [&](int64_t offset, uint64_t bytes) {
                         while (bytes-- > 0) visited.push_back(offset++);
                       });
      EXPECT_EQ(visited, expected);
    }
  }
}

TEST(Layout, MayBeAsDeepAsItLikes) {
  constexpr int64_t kDepth = 200000;
  LayoutBuilder builder;
  LayoutNode node = LayoutBuilder::run(1);
  for (int64_t level = 0; level < kDepth; ++level) {
    node = builder.sequence({LayoutBuilder::run(1), LayoutBuilder::shift(node, 2)});
  }
  int64_t next = 0;
  builder.finish(node, 0, {})->each_run(0, kDepth + 1, [&](int64_t offset, uint64_t) {
    ASSERT_EQ(offset, std::exchange(next, next + 2));
  });
  EXPECT_EQ(next, 2 * (kDepth + 1));
}

TEST(Layout, OfAHugeRegularTypeIsSmall) {
  LayoutBuilder builder;
  LayoutNode node = LayoutBuilder::run(8);
  int64_t stride = 16;
  for (int dimension = 0; dimension < 3; ++dimension, stride *= 5000) {
    node = builder.repeat(node, 4000, stride);
  }
  const auto layout = builder.finish(node, stride, {});
  EXPECT_LE(layout->table().size(), 4);
  EXPECT_EQ(layout->grain(), 8);
}

}  // namespace
}  // namespace convoy::gpu
