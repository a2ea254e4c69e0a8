// Messages between the GPUs of two nodes, which have a rank each.
#include <unistd.h>

#include <deque>
#include <fstream>

#include "tests/mpi/pulled.h"

namespace test {
namespace {

using Links = Pulled;

uint64_t peak_memory() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  uint64_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes * kKiB;
}

// It comes first, so that it has to make the link.
TEST_F(Links, TakeLittleHostMemoryFromTheFirstMessageOn) {
  constexpr int kBytes = 256 * kMiB;
  RawBuffer data(Memory::device, kBytes);
  std::vector<char> part(kMiB);
  for (int i = 0; i < 256; ++i) {
    std::fill(part.begin(), part.end(), rank == 0 ? i : -1);
    data.write(i * kMiB, part.data(), kMiB);
    gpu().finish_all();
  }
  const uint64_t before = peak_memory();
  MPI_Barrier(comm);
  rank == 0 ? MPI_Send(data.address(), kBytes, MPI_BYTE, 1, 0, comm)
            : MPI_Recv(data.address(), kBytes, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
  EXPECT_EQ(last_route(), fast_route());
  EXPECT_GT(before, 256 * kMiB);
  EXPECT_LE(peak_memory() - before, 64 * kMiB);
  for (int i = 0; i < 256; ++i) {
    data.read(i * kMiB, part.data(), kMiB);
    ASSERT_TRUE(part == std::vector<char>(kMiB, i)) << i;
  }
}

TEST_F(Links, CarryLargeMessagesToAnyMemory) {
  connect();
  expect_transfer(comm, 16380, "stage: small", "stage: small");
  for (const int ints : {16392, 300000, 9000000})
    expect_transfer(comm, ints, fast_route(), fast_route());
  expect_transfer(comm, 300000, fast_route(), kOverPinned, Memory::host);
}

TEST_F(Links, TellHeadersFromEmptyMessages) {
  // This one is still on its way when the link is made.
  MPI_Comm other = MPI_COMM_NULL;
  MPI_Comm_dup(comm, &other);
  if (rank == 0) MPI_Send(nullptr, 0, MPI_INT, 1, 0, other);
  connect();
  const Buffer<int> room(Memory::device, kInts);
  MPI_Status status{};
  if (rank == 1) MPI_Recv(room.data(), kInts, MPI_INT, 0, 0, other, &status);
  EXPECT_EQ(rank == 1 ? ints_in(status) : 0, 0);
  MPI_Comm_free(&other);

  const std::array lengths = {kInts, kInts + 1, 0, 0, kInts + 2};
  std::deque<Buffer<int>> data;
  std::vector<MPI_Request> requests(lengths.size());
  for (size_t i = 0; i < lengths.size() && rank == 0; ++i) {
    MPI_Isend(data.emplace_back(Memory::device, lengths[i], i).data(), lengths[i], MPI_INT, 1, 0,
              comm, &requests[i]);
    if (lengths[i] > 0) {
      EXPECT_EQ(last_route(), i < 2 ? fast_route() : "stage: an empty message is ahead of it");
    }
  }
  MPI_Barrier(comm);
  for (size_t i = 0; i < lengths.size() && rank == 1; ++i) {
    MPI_Irecv(data.emplace_back(Memory::device, 2 * kInts, -1).data(), 2 * kInts, MPI_INT,
              MPI_ANY_SOURCE, 0, comm, &requests[i]);
  }
  for (size_t i = lengths.size(); i-- > 0;) {
    status = complete(requests[i]);
    std::vector<int> expected(lengths[i], static_cast<int>(i));
    expected.resize(data[i].count(), -1);
    EXPECT_TRUE(same(data[i].get(), expected));
    EXPECT_TRUE(rank == 0 || ints_in(status) == lengths[i]) << i;
  }
  // Once the sender has heard that they have arrived.
  connect();
}

TEST_F(Links, GiveNoReceiveAHeaderThatAStagedMessageIsAheadOf) {
  connect();
  const std::array lengths = {100, kInts, 100};
  std::deque<Buffer<int>> data;
  std::vector<MPI_Request> requests(lengths.size(), MPI_REQUEST_NULL);
  for (size_t i = 0; i < lengths.size(); ++i) {
    int* own = data.emplace_back(Memory::device, kInts, rank == 0 ? i : -1).data();
    if (rank == 0) MPI_Isend(own, lengths[i], MPI_INT, 1, 0, comm, &requests[i]);
    if (rank == 0) continue;
    // The last then evens the tally out, as if the first had been received.
    i == 2 ? MPI_Recv(own, kInts, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE)
           : MPI_Irecv(own, kInts, MPI_INT, 0, 0, comm, &requests[i]);
  }
  usleep(50000);
  complete(requests, Completion::wait_all);
  for (size_t i = 0; i < lengths.size() && rank == 1; ++i) {
    std::vector<int> expected(lengths[i], static_cast<int>(i));
    expected.resize(kInts, -1);
    EXPECT_TRUE(same(data[i].get(), expected)) << i;
  }
}

TEST_F(Links, DropWhatAReceiveHasNoRoomFor) {
  connect();
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  constexpr int kMany = 6000000;
  for (const int room : {0, 100, kMany / 2}) {
    Message message(plain, kMany);
    if (rank == 0) message.fill(5);
    int error = rank == 0
                    ? MPI_Send(message.address(), kMany, MPI_INT, 1, 0, comm)
                    : MPI_Recv(message.address(), room, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Error_class(error, &error);
    EXPECT_EQ(error, rank == 0 ? MPI_SUCCESS : MPI_ERR_TRUNCATE);
    EXPECT_TRUE(message.holds(5, rank == 0 ? kMany : room));
  }
}

using WithoutALink = Pulled;

// The launcher says in TEST_REASON why there is none.
TEST_F(WithoutALink, MessagesAreStaged) {
  for (int round = 0; round < 20; ++round) {
    Message message(plain, kInts);
    if (rank == 0) message.fill(round);
    rank == 0 ? MPI_Send(message.address(), kInts, MPI_INT, 1, 0, comm)
              : MPI_Recv(message.address(), kInts, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    EXPECT_TRUE(message.holds(round));
    MPI_Barrier(comm);
    usleep(10000);
  }
  expect_staged(comm, std::getenv("TEST_REASON"));
}

// The receiver's greeting comes too late for the sender, which must still take it at the end.
TEST_F(WithoutALink, OneMessageLeavesNothingBehind) {
  Message message(plain, kInts);
  if (rank == 0) message.fill(3);
  rank == 0
      ? MPI_Send(message.address(), kInts, MPI_INT, 1, 0, comm)
      : MPI_Recv(message.address(), kInts, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
  EXPECT_THAT(last_route(), StartsWith("stage"));
  EXPECT_TRUE(message.holds(3));
  usleep(100000);
}

}  // namespace
}  // namespace test
