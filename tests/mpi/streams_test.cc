// Calls while a kernel of the program's is running. Only the emulator can keep one running at will.
#include <optional>
#include <thread>

#include "tests/mpi/forms.h"

namespace test {
namespace {

class Streams : public MpiTest {
 protected:
  static std::vector<int> read_at_once(const Buffer<int>& buffer) {
    std::vector<int> values(buffer.count());
    gpu().read_at_once(values.data(), buffer.data(), values.size() * sizeof(int));
    return values;
  }

  // Every call that must not block.
  static void expect_incomplete(MPI_Request request) {
    for (int turn = 0; turn < 20; ++turn) {
      std::array<int, 5> done{};
      int index = 0;
      MPI_Test(&request, done.data(), MPI_STATUS_IGNORE);
      MPI_Testall(1, &request, &done[1], MPI_STATUSES_IGNORE);
      MPI_Testany(1, &request, &index, &done[2], MPI_STATUS_IGNORE);
      MPI_Testsome(1, &request, &done[3], &index, MPI_STATUSES_IGNORE);
      MPI_Request_get_status(request, &done[4], MPI_STATUS_IGNORE);
      ASSERT_THAT(done, testing::Each(0));
    }
  }

  int next = (rank + 1) % size;
  int previous = (rank + size - 1) % size;
};

TEST_F(Streams, DoNotBlockATestOfAReceive) {
  for (int how = 0; how < kCompletions; ++how) {
    const Buffer<int> received(Memory::device, 100, -1);
    const std::vector sent(70, rank);
    LongKernel kernel;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(received.data(), 100, MPI_INT, previous, how, comm, &request);
    MPI_Ssend(sent.data(), 70, MPI_INT, next, how, comm);
    MPI_Barrier(comm);
    expect_incomplete(request);
    kernel.end();
    const MPI_Status status = complete(request, completion_number(how));
    int count = 0;
    MPI_Get_count(&status, MPI_INT, &count);
    EXPECT_EQ(std::tuple(status.MPI_SOURCE, status.MPI_TAG, count), std::tuple(previous, how, 70));
    std::vector expected(70, previous);
    expected.resize(100, -1);
    EXPECT_TRUE(same(read_at_once(received), expected));
  }
}

TEST_F(Streams, DoNotBlockATestOfACollective) {
  arm();
  // On the engine, on the engine through the CPU, and staged.
  for (const auto& [count, input] :
       {std::pair(kLarge, Memory::device), {kLarge, Memory::host}, {1, Memory::host}}) {
    const Buffer<int> in(input, count, 1);
    const Buffer<int> out(Memory::device, count);
    LongKernel kernel;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(in.data(), out.data(), count, MPI_INT, MPI_SUM, comm, &request);
    MPI_Barrier(comm);
    expect_incomplete(request);
    kernel.end();
    complete(request, Completion::test);
    EXPECT_THAT(last_route(), StartsWith(count == 1 ? "stage" : "engine"));
    EXPECT_TRUE(same(read_at_once(out), std::vector(count, size)));
  }
}

// The launcher sets CONVOY_WARN_AFTER to 1.
using SlowStream = Streams;

TEST_F(SlowStream, IsNamedInAWarning) {
  arm();
  const Buffer<int> values(Memory::device, kLarge, 1);
  const auto behind_a_kernel = [&](const auto& call) {
    std::optional<LongKernel> kernel;
    if (rank == 0) kernel.emplace();
    std::thread timer([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(1500));
      if (kernel) kernel->end();
    });
    call();
    timer.join();
  };
  behind_a_kernel(
      [&] { MPI_Allreduce(MPI_IN_PLACE, values.data(), kLarge, MPI_INT, MPI_SUM, comm); });
  behind_a_kernel([&] {
    MPI_Sendrecv_replace(values.data(), 1, MPI_INT, next, 0, previous, 0, comm, MPI_STATUS_IGNORE);
  });
  behind_a_kernel([&] {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibcast(values.data(), kLarge, MPI_INT, 0, comm, &request);
    complete(request);
  });
  EXPECT_TRUE(same(values.get(), std::vector(kLarge, size)));
}

// The launcher sets CONVOY_TIMEOUT to 1.
using StuckStream = Streams;

TEST_F(StuckStream, LeavesNoCopyToLandInAnotherMessage) {
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  const Buffer<int> late(Memory::device, 1000, 13);
  const Buffer<int> received(Memory::device, 1000);
  const std::vector right(1000, 7);
  MPI_Request request = MPI_REQUEST_NULL;
  {
    const LongKernel kernel;
    EXPECT_EQ(MPI_Send(late.data(), 1000, MPI_INT, rank, 1, comm), MPI_ERR_OTHER);
    // It would get the send's buffer, and has its data before the send's copy runs.
    MPI_Irecv(received.data(), 1000, MPI_INT, rank, 2, comm, &request);
    MPI_Ssend(right.data(), 1000, MPI_INT, rank, 2, comm);
  }
  gpu().finish_all();
  EXPECT_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
  EXPECT_TRUE(same(received.get(), right));
}

TEST_F(StuckStream, LeavesNothingToWriteToTheProgramsBuffers) {
  arm();
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  const Buffer<int> values(Memory::device, kLarge, rank);
  const std::vector<int> sent(1, 5);
  {
    const LongKernel kernel;
    EXPECT_EQ(MPI_Sendrecv(sent.data(), 1, MPI_INT, rank, 0, values.data(), 1, MPI_INT, rank, 0,
                           comm, MPI_STATUS_IGNORE),
              MPI_ERR_OTHER);
    EXPECT_EQ(MPI_Allgather(MPI_IN_PLACE, 0, MPI_INT, values.data(), kLarge / size, MPI_INT, comm),
              MPI_ERR_OTHER);
  }
  gpu().finish_all();
  EXPECT_TRUE(same(values.get(), std::vector(kLarge, rank)));
  // The GPU has not been given up.
  expect_sum(MPI_COMM_WORLD, Memory::device);
  EXPECT_ENGINE();
}

// The launcher sets CONVOY_STREAM to none.
using NoStream = Streams;

TEST_F(NoStream, IsWaitedFor) {
  const Buffer<int> in(Memory::device, kLarge, rank);
  const Buffer<int> out(Memory::device, kLarge);
  gpu().finish_all();
  const LongKernel kernel;
  std::array<MPI_Request, 2> requests{};
  MPI_Irecv(out.data(), kLarge, MPI_INT, previous, 0, comm, requests.data());
  MPI_Isend(in.data(), kLarge, MPI_INT, next, 0, comm, &requests[1]);
  MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  EXPECT_TRUE(same(read_at_once(out), std::vector(kLarge, previous)));

  MPI_Allreduce(in.data(), out.data(), kLarge, MPI_INT, MPI_MAX, comm);
  EXPECT_ENGINE();
  EXPECT_TRUE(same(read_at_once(out), std::vector(kLarge, size - 1)));
  MPI_Iallreduce(in.data(), out.data(), kLarge, MPI_INT, MPI_MIN, comm, requests.data());
  complete(requests[0]);
  EXPECT_ENGINE();
  EXPECT_TRUE(same(read_at_once(out), std::vector(kLarge, 0)));
}

// A copy without "Async" may return early, unless the driver has been told otherwise.
TEST_F(NoStream, StillFollowsTheProgramsPlainCopies) {
  if (on_rocm()) GTEST_SKIP() << "only CUDA promises that";
  const auto expect_sent = [](char* buffer, int value) {
    gpu().write(buffer, &value, sizeof value);
    int received = 0;
    MPI_Sendrecv(buffer, 1, MPI_INT, 0, 0, &received, 1, MPI_INT, 0, 0, MPI_COMM_SELF,
                 MPI_STATUS_IGNORE);
    EXPECT_EQ(received, value);
  };
  const RawBuffer plain(Memory::device, sizeof(int));
  expect_sent(plain.address(), 1);
  expect_sent(plain.address(), 2);
  // Virtual memory has only its context's flag, which reaches no copy that is under way.
  char* mapped = gpu().map_two_pieces(use_own_gpu(), 2 * kMiB);
  MPI_Bcast(mapped, 1, MPI_INT, 0, MPI_COMM_SELF);
  expect_sent(mapped, 3);
  arm();
  expect_sum(comm, Memory::device);
  EXPECT_ENGINE();
}

TEST_F(NoStream, LeavesTheCopiesOfBuffersThatMpiGetsAlone) {
  const Buffer<int> values(Memory::managed, 1);
  gpu().finish_all();
  const uint64_t before = side_effects().sync_memops;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(values.data(), sizeof(int), sizeof(int), MPI_INFO_NULL, comm, &window);
  MPI_Win_free(&window);
  EXPECT_EQ(side_effects().sync_memops, before);
}

}  // namespace
}  // namespace test
