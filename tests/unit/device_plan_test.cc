// What the device executor needs of every schedule, beyond what the checker proves.
#include <gtest/gtest.h>

#include <numeric>
#include <set>

#include "engine/plan/device_plan_writer.h"
#include "tests/unit/proving.h"

namespace convoy::coll {
namespace {

// Calls `inspect` with all ranks' plans, for everything that the device executor may be given.
void each_plan_for_flags(const std::function<void(const std::vector<engine::Plan>&)>& inspect) {
  for (const char* words : {"bcube", "bcube(2)", "bcube(3)", "bcube(32)", "ring", "onestep", "push",
                            "twoshot", "tree(1)", "tree", "tree(256)", "spread", "pairwise",
                            "pairwise(1)", "pairwise(3)", "scan"}) {
    const Choice choice = parse_choice(words);
    for (size_t c = 0; c < kCollectives.size(); ++c) {
      if (!serves(choice.algorithm, static_cast<Collective>(c))) continue;
      for (const int ranks : {2, 3, 6, 8, 27, 31, int{gpu::DevicePlan::kMaxMembers}}) {
        SCOPED_TRACE(text(words, " ", kCollectives[c].name, " on ", ranks));
        Scenario scenario = small_scenario(static_cast<Collective>(c), ranks, 20001);
        if (!traits(scenario.collective).shared_size)
          scenario.bytes = [](int from, int to) { return 20001 >> (from + to) % 4; };
        scenario.root = ranks / 2;
        scenario.in_place = [&](int) { return ranks % 2 == 1; };
        std::vector<engine::Plan> plans;
        for (const Problem& problem : problems_of(scenario)) {
          plans.push_back({problem, choice, {}, {}});
          plan(problem, choice, plans.back().schedule);
        }
        ASSERT_NO_FATAL_FAILURE(inspect(plans));
      }
    }
  }
}

void expect_to_fit(const engine::Plan& plan) {
  char memory = 0;
  const std::vector members(plan.problem.ranks, engine::MemberMemory{&memory, &memory});
  engine::DevicePlanWriter writer;
  engine::Task task;
  task.problem = plan.problem;
  task.input.resize(plan.problem.input.size());
  task.output.resize(plan.problem.output.size());
  ASSERT_NO_THROW(writer.write(plan, task, members));
  ASSERT_LE(writer.blocks(), gpu::kMaxBlocks);
  ASSERT_LT(plan.schedule.steps.back().id + 1, gpu::DevicePlan::kWholeRound);
}

TEST(DevicePlan, FitsAKernel) {
  each_plan_for_flags([](const std::vector<engine::Plan>& plans) {
    for (const engine::Plan& plan : plans) ASSERT_NO_FATAL_FAILURE(expect_to_fit(plan));
  });
}

TEST(DevicePlan, FitsAKernelWithTheMostRings) {
  Ring ring(kMaxRanksInRings);
  std::iota(ring.begin(), ring.end(), 0);
  const auto cluster =
      std::make_shared<Cluster>(std::vector<Ring>{ring}, Shape::ring, std::vector<int>{}, Cards{},
                                std::vector(kMaxRings, ring));
  const Problem problem = problems_of(small_scenario(Collective::allreduce, cluster, 20001))[0];
  engine::Plan rings{problem, {Algorithm::ring}, {}, {}};
  plan(problem, rings.choice, rings.schedule);
  ASSERT_EQ(rings.schedule.steps[0].pieces.end, kMaxRings);
  expect_to_fit(rings);
}

// Or else a block would need what another block has written.
TEST(DevicePlan, KeepsEachByteOfScratchInOneStripe) {
  each_plan_for_flags([](const std::vector<engine::Plan>& plans) {
    const uint64_t chunk = plans[0].schedule.pass_bytes;
    std::set<std::tuple<int, uint64_t, uint64_t>> ranges;
    for (const engine::Plan& plan : plans) {
      ASSERT_EQ(plan.schedule.pass_bytes, chunk);
      for (const Piece& piece : plan.schedule.pieces) {
        for (const Operand& operand : plan.schedule.operands_of(piece)) {
          if (operand.space == Space::scratch)
            ranges.emplace(operand.index, operand.offset, operand.offset + piece.chunk);
        }
      }
    }
    // Stripes are counted from the start of a piece.
    for (auto one = ranges.begin(); one != ranges.end(); ++one) {
      const auto [owner, start, end] = *one;
      for (auto other = one; other != ranges.lower_bound({owner, end, 0}); ++other)
        ASSERT_EQ((std::get<1>(*other) - start) % chunk, 0);
    }
  });
}

TEST(DevicePlan, LeavesOutNoSignalThatIsAwaited) {
  each_plan_for_flags([](const std::vector<engine::Plan>& plans) {
    for (const engine::Plan& plan : plans) {
      for (const Wait& wait : plan.schedule.waits) {
        const Schedule& theirs = plans[wait.rank].schedule;
        const auto signals = [&](const Step& step) {
          return step.id >= wait.step &&
                 !(&step == &theirs.steps.back() && theirs.only_writes_output(step));
        };
        ASSERT_TRUE(std::any_of(theirs.steps.begin(), theirs.steps.end(), signals));
      }
    }
  });
}

}  // namespace
}  // namespace convoy::coll
