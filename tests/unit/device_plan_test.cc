// What the device executor needs of every schedule, beyond what the checker proves.
#include <gtest/gtest.h>

#include <map>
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

// At its longest, with gaps in every block.
engine::DevicePlanWriter written(const engine::Plan& plan) {
  static const std::shared_ptr<const gpu::Layout> kGaps =
      gpu::LayoutBuilder().finish(gpu::LayoutBuilder::run(1), 2, {0, 1});
  static char memory = 0;
  const Cluster& cluster = *plan.problem.cluster;
  const engine::KernelMemory members{std::vector(
      cluster.size_of(cluster.node_of(plan.problem.rank)), engine::MemberMemory{&memory, &memory})};
  const gpu::Operand block{nullptr,
                           traits(plan.problem.collective).reduces ? nullptr : kGaps.get()};
  engine::Task task;
  task.problem = plan.problem;
  task.input.assign(plan.problem.input.size(), block);
  task.output.assign(plan.problem.output.size(), block);
  engine::DevicePlanWriter writer;
  writer.write(plan, task, members);
  return writer;
}

void expect_to_fit(const engine::Plan& plan) {
  const engine::DevicePlanWriter writer = written(plan);
  ASSERT_LE(writer.device_plan().size(), gpu::SignalPad::kLongestPlan);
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
                                Rings{std::vector(kMaxRings, ring)});
  const Problem problem = problems_of(small_scenario(Collective::allreduce, cluster, 20001))[0];
  engine::Plan rings{problem, {Algorithm::ring}, {}, {}};
  plan(problem, rings.choice, rings.schedule);
  ASSERT_EQ(rings.schedule.steps[0].pieces.end, kMaxRings);
  expect_to_fit(rings);
}

// Calls `inspect` with all ranks' plans and device plans.
using Bytes = std::vector<char>;
void each_plan_across_nodes(const std::function<void(const std::vector<engine::Plan>&,
                                                     const std::vector<Bytes>&)>& inspect) {
  for (const char* words : {"hierarchical", "hierarchical(2)", "butterfly", "butterfly(2)", "ring",
                            "pairwise", "tree"}) {
    const Choice choice = parse_choice(words);
    for (const std::vector<int>& nodes :
         {std::vector{2, 2}, {1, 3, 2}, {1, 1, 1, 1, 1}, {8, 8, 8, 1}}) {
      const auto cluster = std::make_shared<Cluster>(Cluster::in_blocks(nodes));
      for (size_t c = 0; c < kCollectives.size(); ++c) {
        const auto collective = static_cast<Collective>(c);
        if (!serves(choice, collective, cluster->ranks(), cluster->shape())) continue;
        SCOPED_TRACE(text(words, " ", kCollectives[c].name, " on ", testing::PrintToString(nodes)));
        Scenario scenario = small_scenario(collective, cluster, 3001);
        scenario.root = cluster->ranks() / 2;
        scenario.pipeline.lanes = nodes.size() == 2 ? 2 : 4;
        std::vector<engine::Plan> plans;
        std::vector<Bytes> device_plans;
        for (const Problem& problem : problems_of(scenario)) {
          plan(problem, choice, plans.emplace_back(engine::Plan{problem, choice, {}, {}}).schedule);
          device_plans.push_back(written(plans.back()).device_plan());
        }
        ASSERT_NO_FATAL_FAILURE(inspect(plans, device_plans));
      }
    }
  }
}

void each_plan(const std::function<void(const std::vector<engine::Plan>&)>& inspect) {
  each_plan_for_flags(inspect);
  each_plan_across_nodes(
      [&](const std::vector<engine::Plan>& plans, const std::vector<Bytes>&) { inspect(plans); });
}

TEST(DevicePlan, IsNoLongerAcrossNodesThanAllRanksForesee) {
  each_plan_across_nodes(
      [](const std::vector<engine::Plan>& plans, const std::vector<Bytes>& written) {
        for (size_t rank = 0; rank < plans.size(); ++rank) {
          ASSERT_FALSE(fits_a_kernel(plans[rank], written[rank].size() - 1));
          ASSERT_EQ(fits_a_kernel(plans[rank], 32 * kKiB), fits_a_kernel(plans[0], 32 * kKiB));
        }
      });
}

// The checker lets a rank take its steps in any order that the schedule allows. A kernel has one.
class FixedOrder {
 public:
  FixedOrder(const std::vector<engine::Plan>& plans, const std::vector<Bytes>& written)
      : plans_(plans), written_(written), places_(plans.size()), taken_(plans.size()) {}

  bool comes_to_its_end() {
    for (bool moved = true; std::exchange(moved, false);) {
      for (size_t rank = 0; rank < plans_.size(); ++rank) {
        while (take_step(static_cast<int>(rank))) moved = true;
      }
    }
    for (size_t rank = 0; rank < plans_.size(); ++rank) {
      if (taken_[rank].size() != plans_[rank].schedule.rounds * plans_[rank].schedule.steps.size())
        return false;
    }
    return true;
  }

 private:
  const gpu::DevicePlan& header(int rank) const {
    return *reinterpret_cast<const gpu::DevicePlan*>(written_[rank].data());
  }
  // Or a later step of that round, if the rank lacks it.
  bool has_taken(int rank, int64_t round, uint32_t id) const {
    const auto next = taken_[rank].lower_bound({round, id});
    return round < 0 || (next != taken_[rank].end() && next->first == round);
  }
  bool has_ended(int rank, int64_t round) const {
    return has_taken(rank, round, plans_[rank].schedule.steps.back().id);
  }
  // Whether it has started its n-th transfer to or from the peer.
  bool has_sent(int rank, int peer, int64_t round, int n) const {
    const Schedule& schedule = plans_[rank].schedule;
    for (const Step& step : schedule.steps) {
      for (const Transfer& send : view(schedule.sends, step.sends)) {
        if (send.rank == peer && n-- == 0) return has_taken(rank, round, step.id);
      }
    }
    return false;
  }
  // Its receives are posted then.
  bool has_begun(int rank, int64_t round) const {
    const int64_t earlier = round - header(rank).lanes;
    const auto& sends = plans_[rank].schedule.sends;
    return earlier < 0 || (has_ended(rank, earlier) &&
                           std::all_of(
                               sends.begin(), sends.end(),
                               [&](const Transfer& send) {
                                 return has_ended(send.rank, earlier - header(rank).lanes);
                               }));
  }
  bool may_take(int rank, int64_t round, const Step& step) const {
    const Schedule& schedule = plans_[rank].schedule;
    bool may = has_begun(rank, round);
    for (const Wait& wait : view(schedule.waits, step.waits))
      may &= has_taken(wait.rank, round, wait.step);
    for (const int sharer : view(schedule.sharers, step.sharers))
      may &= has_ended(sharer, round - header(rank).lanes);
    std::map<int, int> before;
    for (uint32_t i = 0; i < step.receives.end; ++i) {
      const int peer = schedule.receives[i].rank;
      may &= has_sent(peer, rank, round, before[peer]++);
    }
    return may;
  }
  bool take_step(int rank) {
    const std::vector<Step>& steps = plans_[rank].schedule.steps;
    const size_t index = places_[rank] % steps.size();
    const auto turn = static_cast<int64_t>(places_[rank] / steps.size());
    const int64_t rounds = header(rank).rounds;
    const int64_t round =
        turn - header(rank).lag_of(index + 1 == steps.size() ? gpu::DevicePlan::kWholeRound
                                                             : steps[index].id + 1);
    if (turn == rounds + 2) return false;
    if (round >= 0 && round < rounds) {
      if (!may_take(rank, round, steps[index])) return false;
      taken_[rank].emplace(round, steps[index].id);
    }
    ++places_[rank];
    return true;
  }

  const std::vector<engine::Plan>& plans_;
  const std::vector<Bytes>& written_;
  std::vector<size_t> places_;
  std::vector<std::set<std::pair<int64_t, uint32_t>>> taken_;
};

TEST(DevicePlan, HasNoDeadlockInTheOrderOfItsKernels) {
  each_plan_across_nodes(
      [](const std::vector<engine::Plan>& plans, const std::vector<Bytes>& written) {
        ASSERT_TRUE(FixedOrder(plans, written).comes_to_its_end());
      });
}

// Or else a block would need what another block has written.
TEST(DevicePlan, KeepsEachByteOfScratchInOneStripe) {
  each_plan([](const std::vector<engine::Plan>& plans) {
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
  each_plan([](const std::vector<engine::Plan>& plans) {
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
