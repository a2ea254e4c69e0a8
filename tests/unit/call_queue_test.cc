#include "engine/call_queue.h"

#include "tests/unit/threaded.h"

namespace convoy::rig {
namespace {

struct Queueing {
  explicit Queueing(Rank& rank)
      : own(rank), queue(std::make_shared<engine::CallQueue>(std::move(rank.team))) {}
  // The progress thread may hold it for a moment longer than the rank lives.
  ~Queueing() { queue->close(); }
  Queueing(const Queueing&) = delete;
  Queueing& operator=(const Queueing&) = delete;

  void submit(int calls) {
    for (int call = 0; call < calls; ++call) {
      jobs.push_back(std::make_shared<engine::Job>());
      jobs.back()->task = sums.emplace_back(own, 2, true, 1 + 1000 * call, call).task;
      queue->submit(jobs.back());
    }
  }
  void expect_all_right() const {
    for (size_t i = 0; i < jobs.size(); ++i) {
      EXPECT_TRUE(jobs[i]->done);
      EXPECT_EQ(jobs[i]->failure, "");
      EXPECT_EQ(jobs[i]->outcome.route, engine::Route::engine);
      EXPECT_TRUE(sums[i].is_right()) << i;
    }
  }

  Rank& own;
  std::deque<Sum> sums;
  std::vector<std::shared_ptr<engine::Job>> jobs;
  std::shared_ptr<engine::CallQueue> queue;
};

TEST(CallQueue, AdvancesWhileTheProgramIsElsewhere) {
  expect_no_errors(make_rig({2}).run([](Rank& own) {
    Queueing calls(own);
    calls.submit(20);
    patient().wait_until([&] { return calls.jobs.back()->done.load(); });
    calls.expect_all_right();
  }));
}

TEST(CallQueue, RunsABlockingCallAfterThosePending) {
  expect_no_errors(make_rig({1, 1}).run([](Rank& own) {
    Queueing calls(own);
    calls.submit(20);
    Sum last(own, 2, true, 50000);
    Waiter waiter = patient();
    EXPECT_EQ(calls.queue->run(last.task, waiter).route, engine::Route::engine);
    EXPECT_TRUE(last.is_right());
    calls.expect_all_right();
  }));
}

TEST(CallQueue, FailsThePendingCallsOfAllRanksWhenOneGivesUp) {
  expect_no_errors(make_rig({2}).run([](Rank& own) {
    Queueing calls(own);
    if (own.rank == 0) return calls.queue->give_up("a test");
    calls.submit(3);
    patient().drive_until([&] { return calls.jobs.back()->done.load(); },
                          [&] { return calls.queue->advance(); });
    for (const auto& job : calls.jobs) EXPECT_THAT(job->failure, testing::HasSubstr("rank 0"));
  }));
}

}  // namespace
}  // namespace convoy::rig
