// What only shows with several nodes.
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "tests/mpi/api.h"
#include "tests/mpi/trial.h"

namespace test {
namespace {

uint64_t bytes_sent_by_this_node() {
  uint64_t total = 0;
  for (const char* interface : {"eth0", "eth1"}) {
    uint64_t bytes = 0;
    std::ifstream(text("/sys/class/net/", interface, "/statistics/tx_bytes")) >> bytes;
    total += bytes;
  }
  return total;
}

uint64_t bytes_sent_once_all_are_done() {
  gpu().finish_all();
  MPI_Barrier(MPI_COMM_WORLD);
  const uint64_t bytes = bytes_sent_by_this_node();
  MPI_Barrier(MPI_COMM_WORLD);
  return bytes;
}

using Nodes = MpiTest;

// On two nodes.
TEST_F(Nodes, SendNoMoreThanTheyMust) {
  constexpr uint64_t kBytes = 16 * kMiB;
  arm();
  MPI_Barrier(comm);
  const uint64_t before = bytes_sent_by_this_node();
  MPI_Barrier(comm);
  expect_sum(comm, usual_memory(), kBytes / sizeof(int));
  EXPECT_THAT(last_route(),
              testing::MatchesRegex("engine (hierarchical|butterfly) " + usual_link()));
  MPI_Barrier(comm);
  const double share = static_cast<double>(bytes_sent_by_this_node() - before) / kBytes;
  EXPECT_GE(share, 1);
  EXPECT_LE(share, 1.1);
  if (rank == 0) std::cout << "a node sent " << share << " times the message\n";
}

TEST_F(Nodes, ThatAreLinkedThroughMpiStageNonblockingCalls) {
  arm();
  for (const Form form : {Form::nonblocking, Form::persistent, Form::persistent}) {
    Trial trial{Collective::allreduce, comm};
    trial.variant.form = form;
    trial.run();
    EXPECT_THAT(last_route(), EndsWith(": nodes are linked through MPI"));
  }
  arm();
}

// The launcher says in TEST_DIRECT whether the network should have been given device memory.
TEST_F(Nodes, PinMemoryOnlyIfTheNetworkNeedsIt) {
  expect_sum(comm, Memory::device, 1 << 22);
  EXPECT_ENGINE();
  // 2 MiB are the pool's first slab.
  EXPECT_EQ(counts().pinned_memory <= 2 * kMiB, env_number("TEST_DIRECT", 0) != 0);
}

// The launcher has the emulator's clock stand still, so that nothing parks.
TEST_F(Nodes, WaitForTheirGpuSeldom) {
  const Buffer<float> values(Memory::device, std::vector(4 << 20, 1.0F));
  const auto sum = [&] {
    MPI_Allreduce(MPI_IN_PLACE, values.data(), values.count(), MPI_FLOAT, MPI_SUM, comm);
  };
  sum();
  const emulator::Counts before = counts();
  sum();
  const uint64_t waits = counts().waits - before.waits;
  EXPECT_ENGINE();
  EXPECT_LE(waits, 8);
  EXPECT_EQ(counts().launches - before.launches, 1);
  EXPECT_TRUE(same(values.get(), std::vector(4 << 20, static_cast<float>(size * size))));
  if (rank == 0) std::cout << waits << " waits\n";
}

// The last rank enters a call only once the first has launched its kernel for that.
TEST_F(Nodes, LaunchBeforeTheOthersHaveVoted) {
  const Buffer<int> values(Memory::device, kLarge, 1);
  const auto sum = [&] {
    MPI_Allreduce(MPI_IN_PLACE, values.data(), kLarge, MPI_INT, MPI_SUM, comm);
  };
  sum();
  std::thread watcher;
  if (rank == 0) {
    watcher = std::thread([last = size - 1, before = counts().run_launches] {
      while (counts().run_launches == before) std::this_thread::yield();
      MPI_Send(nullptr, 0, MPI_INT, last, 0, MPI_COMM_WORLD);
    });
  }
  if (rank == size - 1) MPI_Recv(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  sum();
  if (rank == 0) watcher.join();
  EXPECT_ENGINE();
  // Here the first node's guess is wrong, and its input must still be whole.
  const Buffer<int> on_host(Memory::host, values.get());
  const Buffer<int>& own = rank == size - 1 ? on_host : values;
  MPI_Allreduce(MPI_IN_PLACE, own.data(), kLarge, MPI_INT, MPI_SUM, comm);
  EXPECT_THAT(last_route(), EndsWith("pinned: mixed memory"));
  EXPECT_TRUE(same(own.get(), std::vector(kLarge, size * size * size)));
  expect_sum(comm, Memory::device);
  EXPECT_ENGINE();
}

// On two nodes, as a share of what the same steps send when they are not queued.
TEST_F(Nodes, SendNoMoreForQueuedCalls) {
  constexpr int kSteps = 20;
  for (const int count : {8000, 400000}) {
    const Buffer<int> in(Memory::device, count, 1);
    const Buffer<int> out(Memory::device, count);
    const int peer = (rank + size / 2) % size;
    std::vector<double> bytes;
    for (const char* enqueues : {"false", "all"}) {
      set_hint(comm, "convoy_enqueue", enqueues);
      uint64_t before = 0;
      for (int step = -2; step < kSteps; ++step) {
        if (step == 0) before = bytes_sent_once_all_are_done();
        MPI_Sendrecv(in.data(), count, MPI_INT, peer, 0, out.data(), count, MPI_INT, peer, 0, comm,
                     MPI_STATUS_IGNORE);
        MPI_Allreduce(in.data(), out.data(), count, MPI_INT, MPI_SUM, comm);
      }
      bytes.push_back(static_cast<double>(bytes_sent_once_all_are_done() - before));
    }
    EXPECT_THAT(last_route(), EndsWith(": queued"));
    // The count includes TCP's acknowledgements, whose number varies.
    EXPECT_LE(bytes[1] / bytes[0], 1.02);
    if (rank == 0) std::cout << "queued steps sent " << bytes[1] / bytes[0] << " times as much\n";
  }
}

// On nodes of two ranks each. The launcher says in CONVOY_NARROW_SUMS what to expect.
TEST_F(Nodes, SendHalvesAsWideAsTheyAreTold) {
  constexpr uint16_t kOne = 0x3c00;
  constexpr uint16_t kFour = 0x4400;
  constexpr int kCount = 4 << 20;
  const Buffer<uint16_t> values(usual_memory(), std::vector(kCount, kOne));
  arm();
  MPI_Barrier(comm);
  const uint64_t before = bytes_sent_by_this_node();
  MPI_Barrier(comm);
  MPI_Allreduce(MPI_IN_PLACE, values.data(), kCount, CONVOY_API(convoy_float16)(), MPI_SUM, comm);
  EXPECT_ENGINE();
  MPI_Barrier(comm);
  const double each = static_cast<double>(bytes_sent_by_this_node() - before) / kCount;
  EXPECT_NEAR(each, env_number("CONVOY_NARROW_SUMS", 0) != 0 ? 2.1 : 4.2, 0.2);
  EXPECT_TRUE(same(values.get(), std::vector(kCount, kFour)));
}

// Ranks without data may have no GPU, and still carry that of others.
TEST_F(Nodes, RelayThroughRanksWithoutData) {
  ASSERT_EQ(set_hint(comm, "convoy_algorithm", "hierarchical"), MPI_SUCCESS);
  arm();
  std::vector<int> counts(size);
  counts[0] = counts[size - 1] = kLarge;
  std::vector<int> places(size);
  places[size - 1] = kLarge;
  const Buffer<int> input(usual_memory(), std::vector(kLarge, rank));
  const Buffer<int> output(usual_memory(), 2 * size_t{kLarge});
  MPI_Gatherv(counts[rank] > 0 ? input.data() : nullptr, counts[rank], MPI_INT, output.data(),
              counts.data(), places.data(), MPI_INT, 0, comm);
  EXPECT_THAT(last_route(), StartsWith("engine hierarchical"));
  std::vector<int> expected(kLarge, 0);
  expected.resize(2 * size_t{kLarge}, size - 1);
  EXPECT_TRUE(rank != 0 || same(output.get(), expected));
}

TEST_F(Nodes, LeaveTheProgramsSignalHandlers) {
  struct sigaction own{};
  own.sa_handler = [](int) { _exit(3); };
  sigaction(SIGSEGV, &own, nullptr);
  arm();
  ASSERT_NE(dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD), nullptr);
  struct sigaction now{};
  sigaction(SIGSEGV, nullptr, &now);
  EXPECT_EQ(now.sa_handler, own.sa_handler);
}

class Outage : public MpiTest {
 protected:
  template <class Mishap>
  void expect_error_after(const Mishap& mishap) {
    arm();
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    const Buffer<int> values(usual_memory(), 1 << 20);
    MPI_Barrier(comm);
    if (rank == size - 1) mishap();
    EXPECT_EQ(MPI_Allreduce(MPI_IN_PLACE, values.data(), values.count(), MPI_INT, MPI_SUM, comm),
              MPI_ERR_OTHER);
    std::cerr << text("rank ", rank, " got its error\n");
  }
};

TEST_F(Outage, OfALinkIsAnErrorOnEveryRank) {
  // Linux otherwise sends again for a quarter of an hour.
  std::ofstream("/proc/sys/net/ipv4/tcp_retries2") << 3;
  std::ofstream("/proc/sys/net/ipv4/tcp_syn_retries") << 1;
  expect_error_after([] { ASSERT_EQ(std::system("ip link set eth1 down"), 0); });
}

// With the link's usual timers, connecting to a node that does not answer takes two minutes.
TEST_F(Outage, OfANodeThatWasNeverReachedEndsAtTheTimeout) {
  expect_sum(comm, Memory::host);
  ASSERT_EQ(set_hint(comm, "convoy_timeout", "1"), MPI_SUCCESS);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  MPI_Barrier(comm);
  // Its address stays known, and what is sent there is lost.
  if (rank == size - 1) {
    ASSERT_EQ(std::system("ip address flush dev eth1"), 0);
  }
  MPI_Barrier(comm);
  const Buffer<int> values(Memory::host, size_t{kLarge} * size);
  const double start = MPI_Wtime();
  EXPECT_EQ(MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, values.data(), kLarge, MPI_INT, comm),
            MPI_ERR_OTHER);
  EXPECT_LT(MPI_Wtime() - start, 15);
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST_F(Outage, OfAPeerIsAnErrorOnTheOthers) {
  expect_error_after([] {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    raise(SIGKILL);
  });
  _exit(EXIT_SUCCESS);  // MPI_Finalize would wait for the lost rank
}

// The launcher names a fixture in CONVOY_TOPOLOGY, and its algorithm in TEST_ALGORITHM.
using Fixture = MpiTest;

// In each fixture some GPUs are in domain 0, which every machine has.
TEST_F(Fixture, DecidesTheNumaDomainOfScratch) {
  arm();
  std::ifstream policies("/proc/self/numa_maps");
  // The kernel may lack NUMA, or a container forbid these calls.
  if (!policies || syscall(SYS_get_mempolicy, nullptr, nullptr, 0, nullptr, 0) != 0)
    GTEST_SKIP() << "needs NUMA policies";
  int found = 0;
  for (std::string line; std::getline(policies, line);) {
    if (testing::Value(line, testing::ContainsRegex("prefer:0 .*SYSV"))) found = 1;
  }
  MPI_Allreduce(MPI_IN_PLACE, &found, 1, MPI_INT, MPI_SUM, comm);
  EXPECT_GE(found, 2);
}

TEST_F(Fixture, DecidesTheAlgorithm) {
  expect_sum(comm, Memory::device, 1 << 19);
  EXPECT_ENGINE();
  EXPECT_THAT(last_route(), StartsWith(text("engine ", std::getenv("TEST_ALGORITHM"))));
  const uint64_t before = counts().launches;
  const auto stored_before = side_effects().stores_to_peer;
  expect_sum(comm, Memory::device, 1 << 19);
  EXPECT_EQ(counts().launches - before, env_number("TEST_LAUNCHES", 0));
  // A single ring would send all to one peer.
  const auto stored = side_effects().stores_to_peer;
  int receivers = 0;
  for (size_t peer = 0; peer < stored.size(); ++peer)
    receivers += stored[peer] > stored_before[peer] ? 1 : 0;
  EXPECT_GT(receivers, 1);
  for (const Collective collective : all_collectives()) {
    Trial{collective, comm, traits(collective).rooted ? 300000 : 40000, 1, 3, true}.run();
  }
}

}  // namespace
}  // namespace test
