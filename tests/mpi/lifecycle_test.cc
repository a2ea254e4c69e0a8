// The start and end of a program. Each test needs a job of its own.
#include <dlfcn.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "tests/mpi/harness.h"

namespace test {
namespace {

bool driver_is_loaded() { return dlopen(gpu().library(), RTLD_LAZY | RTLD_NOLOAD) != nullptr; }

auto threads_and_handlers() {
  std::vector<void (*)(int)> handlers;
  for (int signal = 1; signal < 32; ++signal) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    handlers.push_back(action.sa_handler);
  }
  const std::filesystem::directory_iterator tasks("/proc/self/task");
  return std::pair(std::distance(begin(tasks), end(tasks)), handlers);
}

// Eligible calls 1 to 7, so that the next one asks again.
void make_host_calls() {
  for (int call = 0; call < 7; ++call) {
    expect_sum(MPI_COMM_WORLD, Memory::host);
    EXPECT_EQ(last_route(), "pass: host memory");
  }
}

TEST(Lifecycle, HostProgramNeverLoadsTheDriver) {
  start_mpi();
  const auto before = threads_and_handlers();
  make_host_calls();
  EXPECT_EQ(threads_and_handlers(), before);
  MPI_Finalize();
  EXPECT_FALSE(driver_is_loaded());
}

TEST(Lifecycle, HostProgramNeverStartsADriverThatIsLoaded) {
  ASSERT_TRUE(emulated());
  start_mpi();
  make_host_calls();
  MPI_Finalize();
  EXPECT_EQ(counts().initialisations, 0);
}

TEST(Lifecycle, HostRankAmongGpuRanksNeverLoadsTheDriver) {
  start_mpi();
  expect_sum(MPI_COMM_WORLD, rank_in() == 0 ? Memory::host : Memory::device);
  EXPECT_THAT(last_route(), StartsWith("engine"));
  EXPECT_EQ(driver_is_loaded(), rank_in() != 0);
}

TEST(Lifecycle, DriverIsLoadedAfterHostCalls) {
  start_mpi();
  make_host_calls();
  ASSERT_FALSE(driver_is_loaded());
  expect_sum(MPI_COMM_WORLD, Memory::device);
  EXPECT_ENGINE();
}

TEST(Lifecycle, OnlyTheProgramMakesAContext) {
  gpu().count();
  start_mpi();
  make_host_calls();
  EXPECT_EQ(counts().contexts, 0);
  expect_sum(MPI_COMM_WORLD, Memory::pool);
  EXPECT_ENGINE();
  MPI_Finalize();
  EXPECT_EQ(counts().contexts, 1);
  EXPECT_EQ(counts().device_memory + counts().pinned_memory, 0);
}

TEST(Lifecycle, InteriorPointerIsFromBeforeInit) {
  const Buffer<int> values(Memory::device, size_t{3} * kLarge, 1);
  start_mpi();
  MPI_Allreduce(MPI_IN_PLACE, values.data() + kLarge, kLarge, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  EXPECT_ENGINE();
  std::vector<int> expected(values.count(), 1);
  std::fill_n(expected.begin() + kLarge, kLarge, size_of());
  EXPECT_TRUE(same(values.get(), expected));
}

// Takes the engine by both links, and stages, so that Convoy holds something of every kind.
void use_everything() {
  expect_sum(MPI_COMM_WORLD, Memory::device, 200000);
  EXPECT_ENGINE();
  expect_sum(MPI_COMM_WORLD, rank_in() == 0 ? Memory::host : Memory::pool);
  expect_sum(MPI_COMM_WORLD, Memory::device, 1);
  expect_sum(MPI_COMM_WORLD, Memory::device, 200000);
  EXPECT_ENGINE();
}

TEST(Lifecycle, GpuIsResetInMidRunAndBeforeFinalize) {
  start_mpi();
  use_everything();
  if (rank_in() == 1) reset_gpu();
  use_everything();
  reset_gpu();
  use_everything();
  reset_gpu();
}

TEST(Lifecycle, FinalizeComesFromAnExitHandler) {
  setenv("TEST_FINALIZE_AT_EXIT", "1", 1);
  // Registered first, so that it runs after the destructors of everything that MPI_Init loads.
  std::atexit([] {
    int one = 1;
    MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (one != size_of()) _exit(EXIT_FAILURE);
    MPI_Finalize();
  });
  start_mpi();
  use_everything();
}

TEST(Lifecycle, FreedReceivesEndInFinalize) {
  start_mpi();
  const int rank = rank_in();
  const Buffer<int> values(Memory::device, size_t{3} * kLarge, rank == 0 ? 7 : -1);
  MPI_Request request = MPI_REQUEST_NULL;
  // The last never gets a message.
  for (const int tag : {0, 1, 2}) {
    const int ints = tag == 0 ? 4 : kLarge;
    if (rank == 0 && tag == 0) usleep(100000);
    if (rank == 0 && tag < 2) MPI_Ssend(values.data(), ints, MPI_INT, 1, tag, MPI_COMM_WORLD);
    if (rank != 1) continue;
    MPI_Irecv(values.data() + ptrdiff_t{tag} * kLarge, ints, MPI_INT, 0, tag, MPI_COMM_WORLD,
              &request);
    MPI_Request_free(&request);
  }
  MPI_Finalize();
  EXPECT_EQ(values.get()[3], 7);
  EXPECT_EQ(values.get()[2 * kLarge - 1], 7);
}

TEST(Lifecycle, CollectiveComesFromADestructorOfSelf) {
  start_mpi();
  int key = MPI_KEYVAL_INVALID;
  bool ran = false;
  const auto destructor = [](MPI_Comm, int, void* flag, void*) -> int {
    use_everything();
    *static_cast<bool*>(flag) = true;
    return MPI_SUCCESS;
  };
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, destructor, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, &ran);
  MPI_Finalize();
  EXPECT_TRUE(ran);
}

}  // namespace
}  // namespace test
