#include "tests/unit/threaded.h"

namespace convoy::rig {
namespace {

constexpr int kLarge = 100000;

struct Agreeing {
  explicit Agreeing(Rank& own) : agreement(*own.team) {}

  const engine::Terms& on(engine::Task& task) {
    agreement.release();
    agreement.start(task);
    patient().drive_until([&] { return agreement.done(); }, [&] { return agreement.advance(); });
    return agreement.terms();
  }

  engine::Agreement agreement;
};

engine::Outcome on_engine(coll::Link link, Reason reason) {
  return {engine::Route::engine, reason, {}, link};
}

// Of three ranks, for a sum that `change` may alter.
void expect_outcome(Rig rig, const engine::Outcome& expected,
                    const std::function<void(int, engine::Task&)>& change = {}) {
  expect_no_errors(rig.run([&](Rank& own) {
    Sum sum(own, 3, true, kLarge);
    if (change) change(own.rank, sum.task);
    Agreeing agreeing(own);
    const engine::Terms& terms = agreeing.on(sum.task);
    EXPECT_EQ(terms.outcome.route, expected.route);
    EXPECT_EQ(terms.outcome.link, expected.link);
    EXPECT_EQ(terms.outcome.reason, expected.reason);
    EXPECT_EQ(terms.plan != nullptr, terms.outcome.route == engine::Route::engine);
    EXPECT_THAT(sum.output, testing::Each(0));
  }));
}

TEST(CopyTuner, FollowsTheFastestWayAndSeldomTriesTheOthers) {
  using Times = std::array<uint32_t, 3>;
  engine::CopyTuner tuner;
  const auto count_ways = [&](const Times& times, bool may_be_direct) {
    const engine::CopyTuner::Call call{coll::Collective::bcast, kMiB, may_be_direct};
    std::array<int, 3> counts{};
    for (int i = 0; i < 1000; ++i) {
      const engine::CopyWay way = tuner.next(call);
      ++counts[static_cast<size_t>(way)];
      // With an interruption now and then.
      tuner.record(call, way, times[static_cast<size_t>(way)] * (i % 97 == 0 ? 20 : 1));
    }
    return counts;
  };
  for (const Times& times :
       {Times{100, 200, 300}, {300, 200, 100}, {250, 100, 200}, {100, 250, 200}}) {
    count_ways(times, true);
    const std::array<int, 3> counts = count_ways(times, true);
    EXPECT_GE(counts[std::min_element(times.begin(), times.end()) - times.begin()], 975);
    EXPECT_THAT(counts, testing::Each(testing::Gt(0)));
  }
  EXPECT_EQ(count_ways({300, 200, 100}, false)[2], 0);
}

TEST(Agreement, ConnectsTheGpusAndMovesNoData) {
  expect_outcome(make_rig({3}), on_engine(coll::Link::gpu, Reason::flags_off));
  expect_outcome(make_rig({2, 1}), on_engine(coll::Link::gpu, Reason::flags_off));
}

TEST(Agreement, StepsDownOnAllRanksForOne) {
  expect_outcome(make_rig({3}, Ipc::refused), on_engine(coll::Link::pinned, Reason::ipc_refused));
  expect_outcome(make_rig({1, 2}, Ipc::opens_other_memory),
                 on_engine(coll::Link::pinned, Reason::failed_trial));
  expect_outcome(make_rig({3}), on_engine(coll::Link::pinned, Reason::mixed_memory),
                 [](int rank, engine::Task& task) {
                   if (rank == 1) task.place = {nullptr, true};
                 });
}

TEST(Agreement, LeavesToMpiWhatIsNotItsOwn) {
  expect_outcome(make_rig({1, 1, 1}), {engine::Route::pass, Reason::ranks_disagree},
                 [](int rank, engine::Task& task) {
                   if (rank == 2) task.kernel = gpu::Kernel::sum_f32;
                 });
  expect_outcome(make_rig({3}), {engine::Route::pass, Reason::host_memory},
                 [](int, engine::Task& task) { task.place = {nullptr, true}; });
}

TEST(Agreement, KeepsAPlanForCallsAlikeAndNeverChangesOneThatIsHeld) {
  expect_no_errors(make_rig({2}).run([](Rank& own) {
    Agreeing agreeing(own);
    Sum first(own, 2, true, kLarge);
    Sum alike(own, 2, true, kLarge);
    Sum larger(own, 2, true, 2 * kLarge);
    const std::shared_ptr<const engine::Plan> held = agreeing.on(first.task).plan;
    EXPECT_EQ(agreeing.on(alike.task).plan, held);
    EXPECT_EQ(agreeing.on(larger.task).plan->problem.input[0], larger.task.bytes);
    EXPECT_EQ(held->problem.input[0], first.task.bytes);
  }));
}

// The second rank starts only when the first has its terms, so a vote would never end.
TEST(Agreement, StartsAPersistentRequestAgainWithoutAVote) {
  std::atomic<int> starts_of_first = 0;
  expect_no_errors(make_rig({1, 1}).run([&](Rank& own) {
    Agreeing agreeing(own);
    Sum sum(own, 2, true, kLarge);
    sum.task.is_persistent = sum.task.obligatory = true;
    const std::shared_ptr<const engine::Plan> first = agreeing.on(sum.task).plan;
    for (int start = 1; start <= 100; ++start) {
      if (own.rank == 1) patient().wait_until([&] { return starts_of_first >= start; });
      EXPECT_EQ(agreeing.on(sum.task).plan, first);
      if (own.rank == 0) ++starts_of_first;
    }
  }));
}

TEST(VoteExchange, GivesEveryRankTheTotalThroughTwoLevelsOfNodes) {
  std::vector<int> nodes(11, 1);
  nodes[3] = 3;
  expect_no_errors(make_rig(nodes).run([](Rank& own) {
    transport::Team& team = *own.team;
    engine::VoteExchange votes(team);
    for (uint64_t round = 1; round <= 20; ++round) {
      engine::Tally tally;
      tally.balance = round * own.rank;
      votes.post(tally);
      std::optional<engine::Tally> all;
      patient().wait_until([&] { return (all = votes.collect()).has_value(); });
      EXPECT_EQ(all->balance, round * 13 * 12 / 2);
    }
  }));
}

}  // namespace
}  // namespace convoy::rig
