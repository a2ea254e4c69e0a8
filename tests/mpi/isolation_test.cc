// A failure reaches only its own request and communicator.
#include <unistd.h>

#include <csignal>
#include <thread>

#include "tests/mpi/forms.h"

namespace test {
namespace {

class Isolation : public MpiTest {
 protected:
  Isolation() { MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN); }

  MPI_Comm armed_copy(const char* timeout) const {
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Comm_dup(comm, &copy);
    EXPECT_EQ(set_hint(copy, "convoy_timeout", timeout), MPI_SUCCESS);
    expect_sum(copy, usual_memory());
    EXPECT_ENGINE();
    return copy;
  }

  static void sleep_for(int milliseconds) {
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
  }
};

TEST_F(Isolation, ATimeoutInAWaitallLeavesTheOtherCommunicators) {
  std::array comms = {armed_copy("1"), armed_copy("0")};
  const Buffer<int> values(usual_memory(), size_t{2} * kLarge, 1);
  if (rank == 1) sleep_for(2000);
  std::array<MPI_Request, 2> requests = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  for (size_t i = rank == 1 ? 1 : 0; i < 2; ++i) {
    MPI_Iallreduce(MPI_IN_PLACE, values.data() + i * kLarge, kLarge, MPI_INT, MPI_SUM, comms[i],
                   &requests[i]);
  }
  std::array<MPI_Status, 2> statuses{};
  EXPECT_EQ(MPI_Waitall(2, requests.data(), statuses.data()),
            rank == 1 ? MPI_SUCCESS : MPI_ERR_IN_STATUS);
  if (rank == 0) {
    EXPECT_EQ(statuses[0].MPI_ERROR, MPI_ERR_OTHER);
    EXPECT_EQ(statuses[1].MPI_ERROR, MPI_SUCCESS);
  }
  EXPECT_EQ(values.get().back(), size);
  expect_sum(comms[1], usual_memory());
  EXPECT_ENGINE();
  for (MPI_Comm& copy : comms) MPI_Comm_free(&copy);
}

// The launcher counts the lines.
TEST_F(Isolation, ManyRequestsWarnAndFailAsOne) {
  MPI_Comm copy = armed_copy("2");
  const Buffer<int> values(usual_memory(), kLarge);
  std::vector<MPI_Request> requests(rank == 0 ? 30000 : 0);
  for (MPI_Request& request : requests)
    MPI_Ibcast(values.data(), kLarge, MPI_INT, 0, copy, &request);
  std::vector<MPI_Status> statuses(requests.size());
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), statuses.data());
  for (const MPI_Status& status : statuses) ASSERT_EQ(status.MPI_ERROR, MPI_ERR_OTHER);
  MPI_Barrier(comm);
  MPI_Comm_free(&copy);
}

TEST_F(Isolation, ANewCommunicatorWorksAfterOneThatTimedOut) {
  MPI_Comm failed = armed_copy("1");
  const Buffer<int> values(usual_memory(), kLarge);
  if (rank != 0) {
    EXPECT_EQ(MPI_Bcast(values.data(), kLarge, MPI_INT, 0, failed), MPI_ERR_OTHER);
  }
  MPI_Barrier(comm);
  MPI_Comm_free(&failed);
  // Until its port has come round again.
  for (int copies = 0; copies < 2050; ++copies) {
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Comm_dup(comm, &copy);
    expect_sum(copy, usual_memory(), 4096);
    EXPECT_ENGINE();
    MPI_Comm_free(&copy);
  }
}

// As by scontrol suspend, while rank 0 waits for rank 1.
TEST_F(Isolation, AJobThatIsSuspendedDoesNotTimeOut) {
  MPI_Comm copy = armed_copy("2");
  int waiting = getpid();
  MPI_Bcast(&waiting, 1, MPI_INT, 0, comm);
  if (rank == 1) {
    sleep_for(200);
    kill(waiting, SIGSTOP);
    sleep_for(2500);
    kill(waiting, SIGCONT);
    sleep_for(200);
  }
  expect_sum(copy, usual_memory());
  MPI_Comm_free(&copy);
}

using FreedReceives = MpiTest;

// Freed in the reverse order of their posting, with and without an envelope in common.
TEST_F(FreedReceives, ArriveAsTheirMessagesDo) {
  constexpr int kReceives = 300;
  const Buffer<int> received(Memory::device, kReceives, -1);
  std::vector<MPI_Request> requests(kReceives);
  const auto tag_of = [](int i) { return i % 3 == 0 ? 1000 + i : i % 3; };
  for (int i = 0; i < kReceives; ++i) {
    MPI_Irecv(received.data() + i, 1, MPI_INT, i % 3 == 2 ? MPI_ANY_SOURCE : rank, tag_of(i), comm,
              &requests[i]);
  }
  for (int i = kReceives; i-- > 0;) MPI_Request_free(&requests[i]);
  std::vector expected(kReceives, -1);
  for (int i = 0; i < kReceives; ++i) {
    MPI_Ssend(&(expected[i] = i), 1, MPI_INT, rank, tag_of(i), comm);
    if (i % 7 != 0 && i + 1 < kReceives) continue;
    MPI_Barrier(MPI_COMM_SELF);
    ASSERT_TRUE(same(received.get(), expected));
  }
}

}  // namespace
}  // namespace test
