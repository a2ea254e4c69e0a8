// How memory is shared out.
#include <gtest/gtest.h>

#include <random>

#include "base/free_ranges.h"
#include "base/numbers.h"
#include "engine/agree/budget.h"

namespace convoy {
namespace {

TEST(FreeRanges, NeverOverlapAndJoinAgain) {
  constexpr uint64_t kBytes = 1000;
  std::mt19937 random(3);
  FreeRanges ranges(kBytes);
  std::string taken(kBytes, '.');
  std::vector<std::pair<uint64_t, uint64_t>> held;
  for (int turn = 0; turn < 5000 || !held.empty(); ++turn) {
    if (turn < 5000 && (held.empty() || random() % 2 == 0)) {
      const std::string wanted(1 + random() % 100, '.');
      const std::optional<uint64_t> start = ranges.take(wanted.size());
      ASSERT_EQ(start.has_value(), taken.find(wanted) != std::string::npos);
      if (!start) continue;
      ASSERT_EQ(taken.substr(*start, wanted.size()), wanted);
      taken.replace(*start, wanted.size(), wanted.size(), 'x');
      held.emplace_back(*start, wanted.size());
    } else {
      std::swap(held[random() % held.size()], held.back());
      const auto [start, bytes] = held.back();
      held.pop_back();
      ranges.give_back(start, bytes);
      taken.replace(start, bytes, bytes, '.');
    }
    ASSERT_EQ(ranges.total(), std::count(taken.begin(), taken.end(), '.'));
  }
  EXPECT_EQ(ranges.take(kBytes), 0);
}

TEST(Budget, LeavesRoomForLateCommunicatorsAndGrowsOnceOthersHaveGone) {
  engine::Budget budget(512 * kMiB);
  std::vector<engine::Budget::Grant> grants;
  uint64_t total = 0;
  while (auto grant = budget.grant(256 * kKiB)) {
    grant->grow_towards(8 * kMiB);
    total += grants.emplace_back(std::move(*grant)).bytes();
  }
  EXPECT_EQ(total, 512 * kMiB);
  EXPECT_EQ(grants.front().bytes(), 8 * kMiB);
  EXPECT_GT(grants.size(), 512);

  engine::Budget::Grant last = std::move(grants.back());
  EXPECT_EQ(last.bytes(), 256 * kKiB);
  grants.clear();
  last.grow_towards(8 * kMiB);
  EXPECT_EQ(last.bytes(), 8 * kMiB);
}

}  // namespace
}  // namespace convoy
