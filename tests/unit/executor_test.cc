#include "tests/unit/threaded.h"

namespace convoy::rig {
namespace {

TEST(Executor, SumsOverEveryLinkInOneRoundAndInMany) {
  for (const std::vector<int>& nodes : {std::vector{1}, {4}, {2, 3}}) {
    Rig rig = make_rig(nodes);
    const auto all = static_cast<int>(rig.ranks.size());
    expect_no_errors(rig.run([&](Rank& own) {
      engine::Engine engine(*own.team);
      Waiter waiter = patient();
      const auto& gpu = static_cast<const MemoryContext&>(own.device.context());
      for (const int on_gpus : {all, all - 1, 0}) {
        for (const int count : {5, 3000001}) {
          Sum sum(own, all, own.rank < on_gpus, count);
          sum.task.obligatory = true;
          const int launches = gpu.launches;
          const engine::Outcome outcome = engine.run(sum.task, waiter);
          EXPECT_EQ(outcome.route, engine::Route::engine);
          EXPECT_STREQ(name(outcome.link), on_gpus == 0     ? "host"
                                           : on_gpus == all ? "gpu"
                                                            : "pinned");
          EXPECT_EQ(gpu.launches > launches, own.rank < on_gpus);
          EXPECT_TRUE(sum.is_right()) << describe(outcome) << ", " << count;
        }
      }
    }));
  }
}

TEST(Executor, FailsOnEveryRankWhenOneGivesUpHalfWay) {
  Rig rig = make_rig({2, 1});
  const std::vector<std::string> errors = rig.run([](Rank& own) {
    engine::Engine engine(*own.team);
    Waiter waiter = patient();
    Sum sum(own, 3, true, 6000000);
    if (own.rank != 1) return static_cast<void>(engine.run(sum.task, waiter));
    engine.start(sum.task);
    waiter.drive_until([&] { return engine.outcome().planned; }, [&] { return engine.advance(); });
    engine.abandon(waiter);
  });
  const std::string told = "rank 1 of this communicator failed in this or an earlier call";
  EXPECT_THAT(errors, testing::ElementsAre(told, "", told));
}

TEST(Executor, TimesOutThroughItsCallersWaiter) {
  Rig rig = make_rig({2});
  engine::Engine engine(*rig.ranks[0].team);
  Sum sum(rig.ranks[0], 2, true, 100000);
  struct Impatient : Waiter {
    void look(const Stall& stall) override {
      Stall{7, stall.is_behind_program_stream}.check(7, "a test");
    }
  } waiter;
  EXPECT_THAT([&] { engine.run(sum.task, waiter); },
              testing::ThrowsMessage<TimedOut>("nothing has moved for 7 s (a test)"));
  EXPECT_THROW(rig.ranks[1].team->check_peers(), Error);
}

}  // namespace
}  // namespace convoy::rig
