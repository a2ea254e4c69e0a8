// The kernels that wait: for each other's flags and packets, or for the host.
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <random>
#include <thread>

#include "tests/mpi/trial.h"

namespace test {
namespace {

class Flags : public MpiTest {
 protected:
  static void wait_for_a_launch(uint64_t launches_before) {
    while (counts().run_launches == launches_before) std::this_thread::yield();
  }
};

// The launcher sets CONVOY_THRESHOLD and CONVOY_SCRATCH low, and may have kernels park at
// random. TEST_SEED and TEST_CALLS make another or a longer run.
TEST_F(Flags, CarryRandomCalls) {
  arm();
  NEEDS_KERNELS_AT_ONCE();
  std::mt19937_64 random(env_number("TEST_SEED", 1));
  std::vector<MPI_Comm> communicators;
  for (const char* rules :
       {"auto", "bcube(2); tree; pairwise(2); scan", "ring; spread; onestep; pairwise"}) {
    MPI_Comm_dup(comm, &communicators.emplace_back());
    ASSERT_EQ(set_hint(communicators.back(), "convoy_algorithm", rules), MPI_SUCCESS);
    expect_sum(communicators.back(), Memory::device);
  }
  const int calls = env_number("TEST_CALLS", 300);
  int by_flags = 0;
  for (int call = 0; call < calls; ++call) {
    Trial trial{all_collectives()[random() % all_collectives().size()],
                communicators[random() % communicators.size()]};
    // Most are small, so that there can be many. The largest use each lane again.
    const int most = call % std::max(calls / 200, 50) == 0
                         ? 400000
                         : 8 << std::min(random() % 10, random() % 10);
    trial.ints = most / 2 + static_cast<int>(random() % (most / 2));
    trial.root = static_cast<int>(random() % size);
    trial.in_place = random() % 3 == 0;
    trial.op = std::array<MPI_Op, 3>{MPI_SUM, MPI_MAX, MPI_BXOR}[random() % 3];
    trial.seed = random();
    // A persistent request takes long to set up.
    trial.variant.form = random() % 100 == 0 ? Form::persistent : kForms[random() % 2];
    trial.avoid_faults_of_mpi();
    trial.run();
    // A rank without data cannot tell that a small request is the GPUs'.
    if (last_route() == "stage: small" || last_route() == "pass: small" ||
        (last_route() == "pass: host memory" && trial.variant.form == Form::persistent))
      continue;
    EXPECT_ENGINE(trial.excuse()) << trial.describe();
    by_flags += last_route().find(':') == std::string::npos ? 1 : 0;
  }
  for (MPI_Comm& each : communicators) MPI_Comm_free(&each);
  EXPECT_GT(by_flags, calls / 2);
  if (env_number("TEST_PARKS", 0) == 0) return;
  EXPECT_GT(counts().run_launches, by_flags + calls / 10);
  if (rank == 0)
    std::printf("%d calls, %d by flags, in %lu launches\n", calls, by_flags, counts().run_launches);
}

TEST_F(Flags, CarrySmallCallsToTheHostAndBack) {
  arm();
  for (int call = 0; call < 100; ++call) {
    Trial trial{all_collectives()[call % all_collectives().size()], comm, 1 + call % 2};
    trial.seed = call;
    trial.avoid_faults_of_mpi();
    trial.run();
    EXPECT_THAT(last_route(), EndsWith(": small"));
  }
}

TEST_F(Flags, ParkAfter50Microseconds) {
  const Buffer<int> value(Memory::device, 1, 1);
  const auto sum = [&] { MPI_Allreduce(MPI_IN_PLACE, value.data(), 1, MPI_INT, MPI_SUM, comm); };
  if (rank == 0) {
    std::thread summing(sum);
    while (side_effects().longest_kernel < 50000) std::this_thread::yield();
    gpu().finish_default_stream();
    EXPECT_LT(side_effects().longest_kernel, 55000);
    MPI_Barrier(MPI_COMM_WORLD);
    summing.join();
  } else {
    MPI_Barrier(MPI_COMM_WORLD);
    sum();
  }
  EXPECT_EQ(value.get()[0], size);
}

// Both kernels are in the default stream, so the first must give way.
TEST_F(Flags, GetPastCallsInOppositeOrders) {
  std::array<MPI_Comm, 2> copies{};
  for (MPI_Comm& copy : copies) MPI_Comm_dup(comm, &copy);
  const auto work = [](MPI_Comm copy) {
    for (int call = 0; call < 40; ++call) {
      expect_sum(copy, Memory::device, call % 2 == 0 ? 1 : kLarge);
      if (call % 2 == 1) {
        EXPECT_ENGINE();
      }
    }
  };
  std::thread first(work, copies[rank % 2]);
  work(copies[1 - rank % 2]);
  first.join();
  for (MPI_Comm& copy : copies) MPI_Comm_free(&copy);
}

// Rank 1's kernel can start only once rank 0 has freed some memory, which waits for its own.
TEST_F(Flags, LetAFreeThatWaitsForKernelsReturn) {
  arm();
  const Buffer<int> values(Memory::device, kLarge, 1);
  auto doomed = std::make_unique<RawBuffer>(Memory::device, 1);
  gpu().finish_all();
  std::optional<LongKernel> kernel;
  if (rank == 1) kernel.emplace();
  const uint64_t launches = counts().run_launches;
  std::thread summing([&] {
    MPI_Allreduce(MPI_IN_PLACE, values.data(), kLarge, MPI_INT, MPI_SUM, comm);
    EXPECT_ENGINE();
  });
  wait_for_a_launch(launches);
  if (rank == 0) doomed.reset();
  MPI_Barrier(MPI_COMM_WORLD);
  if (kernel) kernel->end();
  summing.join();
  EXPECT_TRUE(same(values.get(), std::vector(kLarge, size)));
}

// The launcher sets EMULATOR_SLICES on rank 1, whose GPU is kept from it by that file's lock.
TEST_F(Flags, TimeOutWhileAPeersKernelCannotStart) {
  arm();
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  ASSERT_EQ(set_hint(comm, "convoy_timeout", "1"), MPI_SUCCESS);
  const Buffer<int> values(Memory::device, kLarge, 1);
  gpu().finish_all();
  const int lock = rank == 1 ? open(std::getenv("EMULATOR_SLICES"), O_RDONLY) : -1;
  if (rank == 1) flock(lock, LOCK_EX);
  const uint64_t launches = counts().run_launches;
  EXPECT_NE(MPI_Allreduce(MPI_IN_PLACE, values.data(), kLarge, MPI_INT, MPI_SUM, comm),
            MPI_SUCCESS);
  // No timer launches it again, so a late peer's start must, as in the test above.
  EXPECT_EQ(counts().run_launches - launches, 1);
  if (rank == 1) close(lock);
  gpu().finish_all();
  MPI_Barrier(MPI_COMM_WORLD);
  // What the late kernel has written spoils no later call.
  MPI_Comm fresh = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &fresh);
  expect_sum(fresh, Memory::device);
  EXPECT_ENGINE();
  MPI_Comm_free(&fresh);
}

// A new signal pad's epoch wraps after a thousand calls.
TEST_F(Flags, OutlastTheWrapOfTheEpoch) {
  for (int call = 0; call < 1100; ++call) {
    const int count = call % 50 == 0 ? kLarge : 4096;
    const Buffer<int> values(Memory::device, count, call);
    MPI_Allreduce(MPI_IN_PLACE, values.data(), count, MPI_INT, MPI_SUM, comm);
    EXPECT_ENGINE();
    EXPECT_TRUE(same(values.get(), std::vector(count, call * size)));
  }
}

}  // namespace
}  // namespace test
