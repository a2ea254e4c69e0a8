// Has the checker prove every algorithm, and holds each to the steps and bytes that its file
// states.
#include "coll/algorithm.h"

#include <gtest/gtest.h>

#include <numeric>

#include "base/error.h"
#include "base/numbers.h"
#include "tests/unit/proving.h"

namespace convoy::coll {
namespace {

using C = Collective;

class EveryAlgorithm : public testing::TestWithParam<const char*> {};

TEST_P(EveryAlgorithm, IsRightOn1To64Ranks) {
  for (int ranks = 1; ranks <= 64; ++ranks) {
    ASSERT_NO_FATAL_FAILURE(prove_collectives(parse_choice(GetParam()), one_node(ranks)));
  }
}

INSTANTIATE_TEST_SUITE_P(Proof, EveryAlgorithm,
                         testing::Values("bcube", "bcube(2)", "bcube(8)", "ring", "onestep",
                                         "tree(1)", "tree", "tree(5)", "tree(256)", "spread",
                                         "pairwise", "pairwise(3)", "scan", "direct", "push",
                                         "twoshot"));

TEST(Proof, BcubeIsRightForEveryListOfRadicesUpTo36Ranks) {
  std::vector<std::pair<std::string, int>> lists;
  for (int radix = 2; radix <= 18; ++radix) lists.emplace_back(text(radix), radix);
  for (size_t i = 0; i < lists.size(); ++i) {
    const auto [list, ranks] = lists[i];
    for (int radix = 2; ranks * radix <= 36; ++radix) {
      lists.emplace_back(text(list, "x", radix), ranks * radix);
    }
    for (const C collective : {C::allreduce, C::reduce_scatter, C::allgatherv}) {
      SCOPED_TRACE(list);
      ASSERT_NO_FATAL_FAILURE(
          prove_sizes(parse_choice("bcube(" + list + ")"), collective, one_node(ranks)));
    }
  }
}

TEST(Proof, HoldsOnManyRanks) {
  struct Case {
    const char* choice;
    C collective;
    int ranks;
    uint64_t bytes;
  };
  for (const Case& c :
       {Case{"bcube(8)", C::allreduce, 1000, 300001}, Case{"bcube(16)", C::allreduce, 257, 70001},
        Case{"bcube(4x8x8)", C::reduce_scatter_block, 256, 300},
        Case{"bcube(8)", C::allgather, 360, 300}, Case{"ring", C::allreduce, 130, 40001},
        Case{"onestep", C::scan, 256, 300}, Case{"tree", C::bcast, 1025, 700},
        Case{"tree(4)", C::reduce, 1025, 700}, Case{"spread", C::reduce, 256, 70001},
        Case{"pairwise", C::alltoall, 200, 300}, Case{"scan", C::exscan, 1000, 700}}) {
    EXPECT_EQ(prove(small_scenario(c.collective, c.ranks, c.bytes), parse_choice(c.choice)).flaw,
              "")
        << c.choice << " on " << c.ranks;
  }
}

TEST(Proof, HoldsBeyond4GiBInBoundedScratch) {
  for (const C collective : {C::allreduce, C::reduce_scatter_block, C::allgather}) {
    Scenario scenario = small_scenario(collective, 3, 4 * kGiB + 4);
    scenario.pipeline = {2, 16 * kMiB, 16 * kMiB, 2 * kMiB};
    EXPECT_EQ(prove(scenario, parse_choice("bcube")).flaw, "");
  }
}

TEST(Cost, IsWhatEachAlgorithmStates) {
  constexpr int kRanks = 12;
  constexpr uint64_t kBlock = uint64_t{128} * 11 * 2;
  constexpr uint64_t kVector = kBlock * kRanks;
  constexpr uint64_t kOthers = kBlock * (kRanks - 1);
  struct Case {
    const char* choice;
    C collective;
    uint64_t bytes;
    int depth;
    uint64_t most_at_one_rank;
    uint64_t in_all;
  };
  for (const Case& c : {
           Case{"bcube", C::allreduce, kVector, 3, 2 * kOthers, 2 * kOthers * kRanks},
           Case{"bcube(2x3x2)", C::allreduce, kVector, 7, 2 * kOthers, 2 * kOthers * kRanks},
           Case{"bcube(4)", C::reduce_scatter_block, kBlock, 3, kOthers, kOthers * kRanks},
           Case{"bcube(4)", C::allgather, kBlock, 3, kOthers, kOthers * kRanks},
           Case{"ring", C::allreduce, kVector, 23, 2 * kOthers, 2 * kOthers * kRanks},
           Case{"ring", C::reduce_scatter_block, kBlock, 12, kOthers, kOthers * kRanks},
           Case{"ring", C::allgather, kBlock, 12, kOthers, kOthers * kRanks},
           Case{"onestep", C::allreduce, kVector, 2, 11 * kVector, 11 * kVector * kRanks},
           Case{"push", C::allreduce, kVector, 2, 11 * kVector, 11 * kVector * kRanks},
           Case{"twoshot", C::allreduce, kVector, 3, 2 * kOthers, 2 * kOthers * kRanks},
           Case{"push", C::alltoall, kBlock, 2, kOthers, kOthers * kRanks},
           Case{"tree", C::bcast, kVector, 4, 2 * kVector, 11 * kVector},
           Case{"tree(1)", C::reduce, kVector, 12, kVector, 11 * kVector},
           Case{"spread", C::bcast, kVector, 2, kVector, 11 * kVector},
           Case{"spread", C::reduce, kVector, 3, kVector, 11 * kVector},
           Case{"pairwise", C::alltoall, kBlock, 2, kOthers, kOthers * kRanks},
           Case{"direct", C::alltoall, kBlock, 1, kOthers, kOthers * kRanks},
           Case{"direct", C::allreduce, kVector, 1, 2 * kOthers, 2 * kOthers * kRanks},
           Case{"pairwise(5)", C::alltoall, kBlock, 6, kOthers, kOthers * kRanks},
           Case{"pairwise", C::gather, kBlock, 2, kOthers, kOthers},
           Case{"pairwise", C::scatter, kBlock, 2, kOthers, kOthers},
           Case{"scan", C::scan, kVector, 12, kVector, 11 * kVector},
       }) {
    SCOPED_TRACE(text(c.choice, " ", traits(c.collective).name));
    const Proof proof =
        prove(small_scenario(c.collective, kRanks, c.bytes), parse_choice(c.choice));
    ASSERT_EQ(proof.flaw, "");
    EXPECT_EQ(proof.depth, c.depth);
    EXPECT_EQ(std::max(*std::max_element(proof.sent.begin(), proof.sent.end()),
                       *std::max_element(proof.received.begin(), proof.received.end())),
              c.most_at_one_rank);
    EXPECT_EQ(std::accumulate(proof.sent.begin(), proof.sent.end(), uint64_t{0}), c.in_all);
  }
}

}  // namespace
}  // namespace convoy::coll
