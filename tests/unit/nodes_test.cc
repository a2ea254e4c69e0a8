// Has the checker prove the schedules that span nodes, and holds them to their stated costs.
#include <gmock/gmock.h>

#include <numeric>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/settings.h"
#include "coll/selection.h"
#include "tests/unit/proving.h"

namespace convoy::coll {
namespace {

// Ranks are dealt round robin over the nodes that have room left.
std::shared_ptr<const Cluster> dealt_over(const std::vector<int>& sizes) {
  std::vector<std::vector<int>> nodes(sizes.size());
  for (int rank = 0, turn = 0; turn < *std::max_element(sizes.begin(), sizes.end()); ++turn) {
    for (size_t node = 0; node < sizes.size(); ++node) {
      if (turn < sizes[node]) nodes[node].push_back(rank++);
    }
  }
  return std::make_shared<Cluster>(nodes);
}

Proof prove_on(const std::shared_ptr<const Cluster>& cluster, const char* choice,
               Collective collective, uint64_t bytes, int root = 0) {
  Scenario scenario = small_scenario(collective, cluster, bytes);
  scenario.root = root;
  return prove(scenario, parse_choice(choice));
}

class AcrossNodes : public testing::TestWithParam<const char*> {};

TEST_P(AcrossNodes, IsRightOnEvenAndUnevenNodes) {
  std::vector<std::vector<int>> placements = {{2, 2},    {2, 2, 1}, {1, 4},       {4, 3},
                                              {8, 8, 3}, {8, 7, 1}, {3, 1, 2, 5}, {2, 8, 4, 1, 3}};
  for (int nodes = 2; nodes <= 19; ++nodes) placements.emplace_back(nodes, 1 + nodes % 2);
  for (uint64_t seed = 0; seed < 30; ++seed) {
    std::vector<int>& sizes = placements.emplace_back(2 + seed % 5);
    for (size_t node = 0; node < sizes.size(); ++node)
      sizes[node] = 1 + static_cast<int>((mix(mix(seed, node), 1) >> 20U) % 5);
  }
  const Choice choice = parse_choice(GetParam());
  for (const std::vector<int>& sizes : placements) {
    SCOPED_TRACE(testing::PrintToString(sizes));
    for (const auto& cluster :
         {std::make_shared<const Cluster>(Cluster::in_blocks(sizes)), dealt_over(sizes)}) {
      ASSERT_NO_FATAL_FAILURE(prove_collectives(choice, cluster));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Proof, AcrossNodes,
                         testing::Values("hierarchical", "hierarchical(1)", "hierarchical(3)",
                                         "hierarchical(2)", "butterfly", "butterfly(2)",
                                         "butterfly(3)", "ring", "pairwise", "pairwise(2)",
                                         "scan"));

TEST(Proof, HoldsForHierarchiesOf4096Ranks) {
  const auto many = dealt_over(std::vector(512, 8));
  EXPECT_EQ(prove_on(many, "hierarchical", Collective::bcast, 2100, 77).flaw, "");
  EXPECT_EQ(prove_on(many, "hierarchical", Collective::reduce, 2100, 4095).flaw, "");
  // With data in every part, these would take gigabytes to check, and so do that on fewer ranks.
  EXPECT_EQ(prove_on(many, "hierarchical", Collective::allreduce, 128 * 40 + 5).flaw, "");
  for (const Collective collective : {Collective::reduce_scatter, Collective::allgatherv}) {
    Scenario scenario = small_scenario(collective, many, 0);
    scenario.bytes = [](int rank, int) { return rank % 293 == 1 ? 100 : 0; };
    EXPECT_EQ(prove(scenario, parse_choice("hierarchical")).flaw, "");
  }
  const auto fewer = dealt_over(std::vector(67, 4));
  EXPECT_EQ(prove_on(fewer, "hierarchical", Collective::allreduce, 128 * 268 * 2 + 5).flaw, "");
}

TEST(Cost, BetweenNodesIsTheLowerBound) {
  for (const std::vector<int>& sizes : {std::vector{4, 4}, {8, 8, 3}, std::vector(13, 2)}) {
    const auto cluster = dealt_over(sizes);
    const uint64_t nodes = sizes.size();
    const uint64_t bytes = 128 * nodes * cluster->widest();
    const int stages = nodes > 8 ? 2 : 1;
    const Proof proof = prove_on(cluster, "hierarchical", Collective::allreduce, bytes);
    EXPECT_EQ(proof.node_sent, std::vector(nodes, 2 * bytes * (nodes - 1) / nodes));
    EXPECT_EQ(proof.depth, 2 * stages + 3);
    // Every rank carries a share.
    for (const Schedule& schedule :
         plan_all(problems_of(small_scenario(Collective::allreduce, cluster, bytes)),
                  parse_choice("hierarchical"))) {
      EXPECT_FALSE(schedule.sends.empty());
    }
    for (const Collective rooted : {Collective::bcast, Collective::reduce}) {
      const std::vector<uint64_t> sent = prove_on(cluster, "hierarchical", rooted, bytes).node_sent;
      EXPECT_EQ(std::accumulate(sent.begin(), sent.end(), uint64_t{0}), bytes * (nodes - 1));
      EXPECT_EQ(*std::max_element(sent.begin(), sent.end()), bytes);
    }
  }
}

TEST(Cost, InPeersGrowsWithTheLogarithmOfTheNodes) {
  // 8191 is prime.
  for (const auto& [nodes, stages] : {std::pair(8, 1), {64, 2}, {512, 3}, {8191, 5}, {8192, 5}}) {
    const auto cluster = std::make_shared<const Cluster>(Cluster::in_blocks(std::vector(nodes, 8)));
    Scenario scenario = small_scenario(Collective::allreduce, cluster, 64 * kMiB);
    scenario.pipeline = coll::pipeline_for(Link::gpu, coll::kAmpleScratch, *cluster);
    Schedule schedule;
    plan(problem_of(scenario, 29), parse_choice("hierarchical"), schedule);
    std::set<int> peers;
    for (const Transfer& transfer : schedule.sends) peers.insert(transfer.rank);
    for (const Transfer& transfer : schedule.receives) peers.insert(transfer.rank);
    EXPECT_LE(peers.size(), 2 * 7 * stages);
    EXPECT_EQ(schedule.steps.size(), 2 * stages + 3);
    EXPECT_LE(schedule.pieces.size(), 40 + 4 * stages);
  }
}

struct Planned {
  Choice choice;
  uint64_t hops;
  Schedule schedule;
  std::set<int> peers;
};

// As the engine would plan it, with the least scratch that it takes.
Planned plan_by_default(const std::shared_ptr<const Cluster>& cluster, Collective collective,
                        uint64_t block, int rank) {
  Scenario scenario = small_scenario(collective, cluster, block);
  scenario.pipeline = full_pipeline_for(Link::gpu, *cluster);
  const Facts facts{collective, block * (has_one_vector(collective) ? 1 : cluster->ranks()),
                    cluster.get(), Link::gpu};
  Planned planned{Selection("").choose(facts), 0, {}, {}};
  planned.hops = predict(facts, planned.choice).hops.count;
  plan(problem_of(scenario, rank), planned.choice, planned.schedule);
  for (const auto* transfers : {&planned.schedule.sends, &planned.schedule.receives}) {
    for (const Transfer& transfer : *transfers) planned.peers.insert(transfer.rank);
  }
  return planned;
}

TEST(Cost, On512NodesOf8IsWithinTheStatedPeersAndSteps) {
  for (const auto& cluster :
       {std::make_shared<const Cluster>(Cluster::in_blocks(std::vector(512, 8))),
        dealt_over(std::vector(512, 8))}) {
    for (const uint64_t block : {uint64_t{8}, 4 * kKiB, kMiB, 64 * kMiB}) {
      for (const int rank : {0, 1, 7, 512, 2049, 4095}) {
        SCOPED_TRACE(text(block, " bytes, rank ", rank));
        EXPECT_LE(plan_by_default(cluster, Collective::alltoall, block, rank).peers.size(), 511);
        for (const Collective rooted : {Collective::gather, Collective::scatter})
          EXPECT_LE(plan_by_default(cluster, rooted, block, rank).peers.size(), 64);
        EXPECT_LE(plan_by_default(cluster, Collective::scan, block, rank).hops, 20);
      }
    }
    EXPECT_LE(plan_by_default(cluster, Collective::alltoall, 8, 0).hops, 3);
  }
}

TEST(Cost, OfAScanInDepthIsWhatTheModelSays) {
  const auto cluster = std::make_shared<const Cluster>(Cluster::in_blocks(std::vector(512, 8)));
  const Planned planned = plan_by_default(cluster, Collective::scan, 8, 4095);
  const Proof proof = prove(small_scenario(Collective::scan, cluster, 8), planned.choice);
  EXPECT_EQ(proof.flaw, "");
  EXPECT_EQ(planned.hops, 9);
  EXPECT_LE(proof.depth, planned.hops + 4);
}

TEST(Scratch, SuitsEveryCollectiveOn131072Ranks) {
  const auto cluster = std::make_shared<const Cluster>(Cluster::in_blocks(std::vector(16384, 8)));
  EXPECT_LE(least_scratch_for(*cluster), most_shared_scratch(*cluster));
  EXPECT_LE(least_scratch_for(*cluster), settings().scratch);
  for (size_t c = 0; c < kCollectives.size(); ++c) {
    const Planned planned = plan_by_default(cluster, static_cast<Collective>(c), 4 * kKiB, 0);
    EXPECT_GT(planned.schedule.rounds, 0) << kCollectives[c].name;
    EXPECT_LE(4 * planned.schedule.lane_bytes, most_shared_scratch(*cluster))
        << kCollectives[c].name;
  }
}

TEST(Scratch, OfTheStatedLeastSuitsEveryAlgorithm) {
  for (const std::vector<int>& sizes : {std::vector{1, 1}, {1, 8}, {8, 7, 1}, std::vector(9, 4)}) {
    const auto cluster = dealt_over(sizes);
    for (const auto& [choice, collective] : {std::pair("hierarchical", Collective::allreduce),
                                             {"hierarchical(9)", Collective::reduce},
                                             {"ring", Collective::allreduce},
                                             {"pairwise", Collective::alltoall}}) {
      Scenario scenario = small_scenario(collective, cluster, 500);
      scenario.pipeline.lane_bytes = least_lane_bytes(*cluster);
      EXPECT_EQ(prove(scenario, parse_choice(choice)).flaw, "") << choice;
    }
  }
}

TEST(Scratch, ThatIsShortLeavesEachElementItsPart) {
  for (const std::vector<int>& sizes :
       {std::vector{1, 1, 1}, {2, 2}, {3, 1, 2}, std::vector(5, 2)}) {
    for (const auto& [choice, collective] : {std::pair("hierarchical(2)", Collective::allreduce),
                                             {"hierarchical", Collective::reduce},
                                             {"hierarchical", Collective::bcast},
                                             {"ring", Collective::allreduce}}) {
      Scenario scenario = small_scenario(collective, dealt_over(sizes), 9001);
      scenario.pipeline.largest_chunk = scenario.pipeline.smallest_chunk = 640;
      scenario.pipeline.lane_bytes *= 8;
      const Schedule ample = plan_all(problems_of(scenario), parse_choice(choice))[0];
      scenario.pipeline.full_lane_bytes =
          std::exchange(scenario.pipeline.lane_bytes, ample.lane_bytes * 2 / 5);
      const Schedule squeezed = plan_all(problems_of(scenario), parse_choice(choice))[0];
      EXPECT_GT(squeezed.passes, 1) << choice;
      EXPECT_EQ(squeezed.part_bytes, ample.part_bytes) << choice;
      EXPECT_EQ(prove(scenario, parse_choice(choice)).flaw, "") << choice;
    }
  }
}

TEST(Proof, FailsForFaultsBetweenNodes) {
  const auto flaw_after = [](const auto& spoil) {
    const auto problems =
        problems_of(small_scenario(Collective::allreduce, dealt_over({2, 2}), 2000));
    std::vector<Schedule> schedules = plan_all(problems, parse_choice("hierarchical"));
    spoil(schedules[0]);
    return check(problems, schedules).flaw;
  };
  using testing::HasSubstr;
  EXPECT_THAT(flaw_after([](Schedule& s) { s.steps[1].sends = s.steps[2].sends = {}; }),
              HasSubstr("deadlock"));
  EXPECT_THAT(flaw_after([](Schedule& s) { s.sends[0].chunk /= 2; }), HasSubstr("not the one"));
  EXPECT_THAT(flaw_after([](Schedule& s) { s.sends[0].rank = 2; }), HasSubstr("wrong way"));
  // It may land while the first is still being read.
  EXPECT_THAT(flaw_after([](Schedule& s) { s.receives[1].offset = s.receives[0].offset; }),
              HasSubstr("race"));
  EXPECT_THAT(flaw_after([](Schedule& s) {
                for (Operand& operand : s.operands) {
                  if (operand.space == Space::net) operand.space = Space::scratch;
                }
              }),
              HasSubstr("wrong contributions"));
}

}  // namespace
}  // namespace convoy::coll
