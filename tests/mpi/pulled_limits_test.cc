// Messages between GPUs where a driver, the system or the peer sets a limit.
#include <sys/resource.h>
#include <unistd.h>

#include <deque>
#include <fstream>

#include "base/immortal.h"
#include "tests/mpi/pulled.h"

namespace test {
namespace {

using PulledOnCuda = Pulled;

TEST_F(PulledOnCuda, IntoEitherOfTwoContextsOnOneGpu) {
  using Call = int (*)(void*);
  void* first = nullptr;
  void* second = nullptr;
  const int ordinal = use_own_gpu();
  DRIVER_FUNCTION(Call, cuCtxGetCurrent)(static_cast<void*>(&first));
  DRIVER_FUNCTION(int (*)(void**, unsigned, int), cuCtxCreate_v2)(&second, 0, ordinal);
  for (void* context : {first, second, second, first}) {
    DRIVER_FUNCTION(Call, cuCtxSetCurrent)(rank == 1 ? context : first);
    expect_pulled();
  }
}

// A process that has little address space to spare.
using PulledInLittleRoom = Pulled;

TEST_F(PulledInLittleRoom, OrSpilled) {
  expect_pulled();
  rlimit limit{};
  std::ifstream("/proc/self/statm") >> limit.rlim_cur;
  limit.rlim_max = limit.rlim_cur = limit.rlim_cur * getpagesize() + 512 * kMiB;
  ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
  expect_transfer(comm, kInts, "stage: mixed memory", "stage: mixed memory", Memory::host);
}

// The launcher gives it 2 MiB for its send buffers.
using PulledInLittleScratch = Pulled;

TEST_F(PulledInLittleScratch, WaitTheirTurn) {
  constexpr int kEach = 1 << 18;
  std::deque<Buffer<int>> data;
  std::vector<MPI_Request> requests(8);
  for (int i = 0; i < 8; ++i) data.emplace_back(Memory::device, kEach, rank == 0 ? i : -1);
  for (int i = 0; i < 8 && rank == 0; ++i)
    MPI_Isend(data[i].data(), kEach, MPI_INT, 1, i, comm, &requests[i]);
  usleep(50000);
  MPI_Barrier(comm);
  for (int i = 0; i < 8 && rank == 1; ++i) {
    // The first to be wanted has no room, and none is coming.
    const int tag = i == 0 ? 7 : i - 1;
    MPI_Recv(data[tag].data(), kEach, MPI_INT, 0, tag, comm, MPI_STATUS_IGNORE);
    EXPECT_EQ(last_route(),
              i == 0 ? "stage: pending sends fill a quarter of the scratch" : kPulled);
  }
  if (rank == 0) complete(requests, Completion::wait_all);
  for (int i = 0; i < 8; ++i) EXPECT_THAT(data[i].get(), testing::Each(i));
}

// The launcher says in TEST_REASON why they cannot be.
using NotPulled = Pulled;

TEST_F(NotPulled, OnceTheReceiverCannotReachASendBuffer) {
  const std::string reason = std::getenv("TEST_REASON");
  for (int round = 0; round < 2; ++round)
    expect_transfer(comm, kInts, "stage: " + reason, "stage: " + reason);
}

TEST_F(NotPulled, FromTheStart) { expect_staged(comm, std::getenv("TEST_REASON")); }

// Rank 1 never loads a driver.
using WithoutADriver = MpiTest;

TEST_F(WithoutADriver, AReceiverStillGetsItsMessages) {
  std::vector<int> values(kLarge);
  for (const int round : {1, 2, 3}) {
    if (rank == 0) {
      const Buffer<int> sent(Memory::device, kLarge, round);
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Isend(sent.data(), kLarge, MPI_INT, 1, 0, comm, &request);
      EXPECT_EQ(last_route(), kPulled);
      MPI_Barrier(comm);
      complete(request);
    } else {
      MPI_Barrier(comm);
      MPI_Request request = MPI_REQUEST_NULL;
      round == 1 ? MPI_Recv(values.data(), kLarge, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE)
                 : MPI_Irecv(values.data(), kLarge, MPI_INT, 0, 0, comm, &request);
      complete(request);
      EXPECT_TRUE(same(values, std::vector(kLarge, round)));
    }
    MPI_Barrier(comm);
  }
}

// The launcher has the other rank live on.
using PulledFromTheDead = Pulled;

TEST_F(PulledFromTheDead, IsAnError) {
  connect();
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  // More than a ring holds, so that each end needs the other to the last. Its gaps take kernels,
  // whose launch is what kills.
  const Buffer<int> values(Memory::device, 16 << 20);
  MPI_Datatype gaps = MPI_DATATYPE_NULL;
  MPI_Type_vector(1 << 13, 1024, 2048, MPI_INT, &gaps);
  MPI_Type_commit(&gaps);
  if (rank == env_number("TEST_VICTIM", 0))
    DRIVER_FUNCTION(decltype(&emulator_fault_after), emulator_fault_after)(rank == 0 ? 5 : 1, true);
  EXPECT_EQ(rank == 0 ? MPI_Send(values.data(), 1, gaps, 1, 0, comm)
                      : MPI_Recv(values.data(), 1, gaps, 0, 0, comm, MPI_STATUS_IGNORE),
            MPI_ERR_OTHER);
  std::puts("the survivor got its error");
  std::fflush(stdout);
  _exit(0);
}

using NeverReceived = Pulled;

TEST_F(NeverReceived, HoldsNoFinalizeUp) {
  auto values = std::make_unique<Buffer<int>>(Memory::device, 2000);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(values->data(), values->count(), MPI_INT, peer, 0, MPI_COMM_WORLD, &request);
  EXPECT_EQ(last_route(), kPulled);
  MPI_Request_free(&request);
  convoy::leave_allocated(std::move(values));
}

using FirstPull = Pulled;

// The receiver asks for a spill before anything is packed, so nothing else waits for the pattern.
TEST_F(FirstPull, LeavesNoCopyIntoTheSlabBehind) {
  Message message(plain, kInts, rank == 0 ? Memory::device : Memory::host);
  if (rank == 1) {
    MPI_Recv(message.address(), kInts, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Barrier(comm);
    return;
  }
  MPI_Request request = MPI_REQUEST_NULL;
  LongKernel kernel;
  MPI_Isend(message.address(), kInts, MPI_INT, 1, 0, comm, &request);
  usleep(100000);
  kernel.end();
  complete(request);
  EXPECT_EQ(last_route(), "stage: mixed memory");
  MPI_Barrier(comm);
}

// The trial of a send buffer must not be queued while its sender may yet spill, and then free it.
TEST_F(FirstPull, ReadsNothingOfASenderThatSpills) {
  Message message(plain, kInts);
  if (rank == 0) {
    message.fill(5);
    MPI_Send(message.address(), kInts, MPI_INT, 1, 0, comm);
    EXPECT_EQ(last_route(), "stage: the receiver took over 5 s");
    MPI_Send(nullptr, 0, MPI_INT, 1, 1, comm);
    return;
  }
  gpu().finish_all();
  const uint64_t launches = counts().launches;
  LongKernel kernel;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(message.address(), kInts, MPI_INT, 0, 0, comm, &request);
  MPI_Recv(nullptr, 0, MPI_INT, 0, 1, comm, MPI_STATUS_IGNORE);
  EXPECT_EQ(counts().launches, launches);
  kernel.end();
  complete(request);
  EXPECT_TRUE(message.holds(5));
}

}  // namespace
}  // namespace test
