// The kernels that wait, between ranks that are threads. That needs neither several GPUs nor MPS.
#include <thread>

#include "p2p/rendezvous.h"
#include "tests/gpu/on_gpu.h"

namespace convoy::rig {
namespace {

constexpr int kPackets = 1000;
constexpr int kFlags = 300001;

class ThreadRanks : public testing::TestWithParam<int> {
 protected:
  // For kernels that cannot park: nobody allocates or frees while a peer's may be running.
  void meet() {
    const int goal = (arrivals_++ / ranks + 1) * ranks;
    Waiter(kSecondsToHang, true).wait_until([&] { return arrivals_ >= goal; });
  }

  const int ranks = GetParam();
  Rig rig = threads_on_one_gpu(ranks);

 private:
  std::atomic<int> arrivals_ = 0;
};

void expect_sum_in_the_kernel(engine::Engine& engine, Summer& summer, engine::Task& task) {
  Waiter waiter(kSecondsToHang, true);
  const engine::Outcome outcome = engine.run(task, waiter);
  EXPECT_EQ(outcome.route, engine::Route::engine);
  EXPECT_EQ(outcome.link, coll::Link::gpu);
  EXPECT_EQ(outcome.reason, Reason::none) << describe(outcome);
  EXPECT_TRUE(summer.has_the_sum()) << task.bytes;
}

TEST_P(ThreadRanks, SumByPacketsAndByFlags) {
  EXPECT_THAT(rig.run([&](Rank& own) {
    Summer summer(own, ranks, kFlags);
    engine::Engine engine(*own.team);
    int salt = 0;
    for (const char* rules : {"", "twoshot", "ring", "bcube(2)"}) {
      for (const int count : {1, kPackets, kFlags, kPackets, kFlags})
        expect_sum_in_the_kernel(engine, summer, summer.prepare(count, ++salt, rules));
    }
    meet();
  }),
              testing::Each(""));
}

// The other kernel is one of Convoy's, which waits for an answer that never comes.
TEST_P(ThreadRanks, ParkWhileAPeerIsBehindAKernelThatEndsByItself) {
  EXPECT_THAT(rig.run([&](Rank& own) {
    Summer summer(own, ranks, kFlags);
    engine::Engine engine(*own.team);
    expect_sum_in_the_kernel(engine, summer, summer.prepare(kFlags, 0));

    constexpr uint32_t kLongWait = 20'000'000;
    const gpu::HostBuffer words(own.device, 2 * gpu::ParkingKernel::kPinnedBytes);
    std::memset(words.address(), 0, 2 * gpu::ParkingKernel::kPinnedBytes);
    char* for_kernels = address_for_kernels(own.device, words.address());
    gpu::ParkingKernel other(own.device, words.address(), for_kernels);
    gpu::StageParameters idle{};
    idle.parking.patience = kLongWait;
    idle.uploads = 1;
    idle.answer = reinterpret_cast<uint64_t*>(for_kernels + gpu::ParkingKernel::kPinnedBytes);

    engine::Task& task = summer.prepare(kFlags, 1);
    meet();
    const int before = summer.launches();
    if (own.rank == 0) other.launch(gpu::Entry::stage, idle, 1, summer.data.queue().stream());
    expect_sum_in_the_kernel(engine, summer, task);
    if (own.rank == 0) {
      EXPECT_EQ(other.poll(), gpu::ParkingKernel::State::parked);
    } else {
      EXPECT_GT(summer.launches(), before + 1);
    }
    meet();
  }),
              testing::Each(""));
}

TEST_P(ThreadRanks, QueueSumsAndReplayThemFromAGraph) {
  if (const char* obstacle = first_gpu().facts().capture_obstacle) GTEST_SKIP() << obstacle;
  EXPECT_THAT(rig.run([&](Rank& own) {
    Summer summer(own, ranks, kFlags);
    gpu::Handle stream = summer.data.queue().stream();
    Waiter waiter(kSecondsToHang, true);
    engine::Enqueuer enqueuer(own.new_team(transport::Team::Purpose::queued_calls), own.device,
                              false);
    ASSERT_EQ(enqueuer.connect("the test's ranks", waiter), Reason::none);
    enqueuer.configure(stream, kSecondsToHang / 2, waiter);
    for (const int count : {kPackets, kFlags}) {
      engine::Task& task = summer.prepare(count, 0);
      const auto enqueue = [&] { EXPECT_EQ(queue(enqueuer, task, waiter), Reason::queued); };
      meet();
      enqueue();
      EXPECT_TRUE(summer.has_the_sum());
      meet();
      gpu::Handle graph = nullptr;
      own.device.require(&gpu::Context::capture, graph, stream, enqueue);
      for (int replay = 1; replay <= 3; ++replay) {
        summer.prepare(count, replay);
        meet();
        own.device.require(&gpu::Context::replay, graph, stream);
        EXPECT_TRUE(summer.has_the_sum()) << count << ", replay " << replay;
        meet();
      }
      own.device.require(&gpu::Context::destroy_graph, graph);
    }
    enqueuer.close(waiter);
  }),
              testing::Each(""));
}

// Each rank sends an array to the next. In place of MPI, which would carry the header, the receiver
// looks for the descriptor.
void expect_ring_of_pulled_messages(Rank& own, int ranks, Waiter& waiter) {
  const auto all = own.bootstrap(waiter);
  const auto rendezvous = std::make_shared<p2p::Rendezvous>(
      p2p::DescriptorTable::share(*all, own.peers).value(), own.peers, true);
  const uint64_t bytes = kFlags * sizeof(int);
  const DeviceArray out(own.device, bytes);
  const DeviceArray in(own.device, bytes);
  out.write(std::vector<int>(kFlags, own.rank + 1));
  const auto buffer = [&](const DeviceArray& array) {
    return p2p::MessageBuffer{{array.address()}, bytes, {&own.device}, {}};
  };
  all->all(true);
  const p2p::Address from{wrap(own.rank - 1, ranks), 1, 7};
  const auto receiving = rendezvous->prepare(buffer(in));
  rendezvous->expect(receiving, from);
  std::shared_ptr<p2p::Sending> sending;
  ASSERT_EQ(rendezvous->post(buffer(out), {(own.rank + 1) % ranks, 1, 7}, false, sending),
            Reason::none);
  rendezvous->confirm(sending, true);
  // Only the progress thread moves them.
  waiter.wait_until([&] { return sending->done() && receiving->done(); });
  EXPECT_EQ(sending->failure() + receiving->failure(), "");
  EXPECT_EQ(receiving->detour(), Reason::none);
  EXPECT_THAT(in.read<int>(kFlags), testing::Each(from.member + 1));
  all->all(true);
  progress_thread::forget(rendezvous.get());
  waiter.wait_until([&] { return rendezvous.use_count() == 1; });
}

TEST_P(ThreadRanks, VoteQueueAndSendOverTheSameConnections) {
  EXPECT_THAT(rig.run([&](Rank& own) {
    const auto& opens = static_cast<const SharedContext&>(own.device.context()).opens;
    Waiter waiter(kSecondsToHang, true);
    Summer summer(own, ranks, kFlags);
    engine::Engine engine(*own.team);
    expect_sum_in_the_kernel(engine, summer, summer.prepare(kFlags, 0));
    EXPECT_EQ(opens, ranks - 1);
    expect_ring_of_pulled_messages(own, ranks, waiter);
    EXPECT_EQ(opens, ranks - 1);

    // The first gets much scratch, and so a second slab.
    std::list<engine::Enqueuer> queues;
    for (int salt = 1; salt <= 2; ++salt) {
      engine::Enqueuer& enqueuer = queues.emplace_back(
          own.new_team(transport::Team::Purpose::queued_calls), own.device, false);
      ASSERT_EQ(enqueuer.connect("the test's ranks", waiter), Reason::none);
      enqueuer.configure(summer.data.queue().stream(), kSecondsToHang / 2, waiter);
      engine::Task& task = summer.prepare(kFlags, salt);
      meet();
      EXPECT_EQ(queue(enqueuer, task, waiter), Reason::queued);
      EXPECT_TRUE(summer.has_the_sum());
      meet();
      EXPECT_EQ(opens, 2 * (ranks - 1));
    }
    for (engine::Enqueuer& enqueuer : queues) enqueuer.close(waiter);
  }),
              testing::Each(""));
}

INSTANTIATE_TEST_SUITE_P(Every, ThreadRanks, testing::Values(2, 4),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace convoy::rig
