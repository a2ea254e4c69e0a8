// How memory is shared out.
#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "base/free_ranges.h"
#include "base/numbers.h"
#include "transport/host/budget.h"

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
  transport::Budget budget(512 * kMiB);
  std::vector<uint64_t> held;
  while (budget.take(256 * kKiB)) held.push_back(budget.grow(256 * kKiB, 8 * kMiB));
  EXPECT_EQ(std::accumulate(held.begin(), held.end(), uint64_t{0}), 512 * kMiB);
  EXPECT_EQ(held.front(), 8 * kMiB);
  EXPECT_GT(held.size(), 512);

  EXPECT_EQ(held.back(), 256 * kKiB);
  budget.give_back(512 * kMiB - held.back());
  EXPECT_EQ(budget.grow(held.back(), 8 * kMiB), 8 * kMiB);
}

}  // namespace
}  // namespace convoy
