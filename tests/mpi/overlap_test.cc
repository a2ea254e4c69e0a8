// Messages between GPUs while their ranks are elsewhere. They may be on two nodes.
#include <unistd.h>

#include <optional>

#include "tests/mpi/pulled.h"

namespace test {
namespace {

using Meanwhile = Pulled;

// Without a call of MPI's. It hangs if the data never comes.
void await_last_value(const Buffer<int>& buffer, int value) {
  for (int last = value - 1; last != value; usleep(1000))
    gpu().read_at_once(&last, buffer.data() + buffer.count() - 1, sizeof last);
}

TEST_F(Meanwhile, DataMovesWhicheverRankPostedFirst) {
  connect();
  for (const int first : {0, 1}) {
    // The last has more pieces than a ring.
    for (const int ints : {2, kInts, 5 << 20}) {
      if (ints == 2 && on_two_nodes) continue;
      const Buffer<int> data(Memory::device, ints, rank == 0 ? 7 : -1);
      gpu().finish_all();
      MPI_Barrier(comm);
      if (rank != first) usleep(30000);
      MPI_Request request = MPI_REQUEST_NULL;
      rank == 0 ? MPI_Isend(data.data(), ints, MPI_INT, 1, 0, comm, &request)
                : MPI_Irecv(data.data(), ints, MPI_INT, 0, 0, comm, &request);
      if (rank == 1) await_last_value(data, 7);
      // The sender is in MPI alone, which knows nothing of the data.
      PMPI_Barrier(comm);
      complete(request);
      EXPECT_EQ(last_route(), ints == 2 ? "stage: small" : fast_route());
      EXPECT_TRUE(same(data.get(), std::vector(ints, 7)));
    }
  }
}

TEST_F(Meanwhile, ALateOrBusyReceiverStillPulls) {
  connect();
  set_hint(comm, "convoy_timeout", "1");
  const Buffer<int> data(Memory::device, 4096 * (on_two_nodes ? 8 : 1), rank);
  const auto transfer = [&](MPI_Request& request) {
    rank == 0 ? MPI_Send(data.data(), data.count(), MPI_INT, 1, 0, comm)
              : MPI_Irecv(data.data(), data.count(), MPI_INT, 0, 0, comm, &request);
  };
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 1) usleep(1200000);
  transfer(request);
  complete(request);
  EXPECT_EQ(last_route(), fast_route());
  if (!emulated()) return;

  std::optional<LongKernel> kernel;
  if (rank == 1) kernel.emplace();
  transfer(request);
  for (const double start = MPI_Wtime(); rank == 1 && MPI_Wtime() < start + 0.6;) {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    ASSERT_EQ(done, 0);
  }
  kernel.reset();
  complete(request);
  EXPECT_EQ(last_route(), fast_route());
  EXPECT_THAT(data.get(), testing::Each(0));
}

TEST_F(Meanwhile, ASendEndsThoughItsReceiverIsInAnotherCall) {
  connect();
  for (const Memory to : {Memory::device, Memory::host}) {
    Message message(plain, 5 << 20, rank == 0 ? Memory::device : to);
    if (rank == 0) message.fill(5);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 1) {
      MPI_Irecv(message.address(), message.count(), MPI_INT, 0,
                to == Memory::host ? 0 : MPI_ANY_TAG, comm, &request);
    }
    MPI_Barrier(comm);
    if (rank == 0) MPI_Send(message.address(), message.count(), MPI_INT, 1, 0, comm);
    MPI_Barrier(comm);
    complete(request);
    if (rank == 1) {
      EXPECT_EQ(last_route(), to == Memory::host ? "stage: mixed memory"
                                                 : "stage: the receiver was in another MPI call");
    }
    EXPECT_TRUE(message.holds(5));
  }
}

TEST_F(Meanwhile, SendrecvReplacesWhatItHasRead) {
  connect();
  for (const int other : {peer, rank}) {
    for (const int ints : {24, kInts, 6000000}) {
      Message message(ints == kInts ? strided : plain, ints);
      message.fill(rank);
      // Its peer's data is then ready before its own has been read.
      if (rank == 0) usleep(10000);
      MPI_Sendrecv_replace(message.address(), message.count(), message.type(), other, 0, other, 0,
                           comm, MPI_STATUS_IGNORE);
      EXPECT_EQ(last_route(), other == rank ? kPulled : ints == 24 ? "stage: small" : fast_route());
      EXPECT_TRUE(message.holds(other));
    }
  }
}

}  // namespace
}  // namespace test
