// Programs that go wrong, for the launcher to look at what Convoy says of them.
#include <sys/ipc.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <thread>

#include "tests/mpi/trial.h"

namespace test {
namespace {

class Mishap : public MpiTest {
 protected:
  Mishap() {
    MPI_Comm_set_name(comm, "solver");
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  }
  int add() const { return MPI_Allreduce(MPI_IN_PLACE, data, kLarge, MPI_INT, MPI_SUM, comm); }
  static void dawdle() { std::this_thread::sleep_for(std::chrono::milliseconds(1500)); }

  const Buffer<int> values{usual_memory(), size_t{4} * kLarge};
  int* data = values.data();
};

// The launcher sets CONVOY_WARN_AFTER to 1.
using SlowRank = Mishap;

TEST_F(SlowRank, IsNamedAndIsNoError) {
  // In the question about arming, in the engine, and behind a request.
  if (rank == 2) dawdle();
  EXPECT_EQ(add(), MPI_SUCCESS);
  if (rank == 0) dawdle();
  EXPECT_EQ(MPI_Bcast(data, kLarge, MPI_INT, 1, comm), MPI_SUCCESS);
  if (rank != 2) dawdle();
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibcast(data, kLarge, MPI_INT, 1, comm, &request);
  EXPECT_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
  EXPECT_ENGINE();
}

using Deadlock = Mishap;

TEST_F(Deadlock, SaysWhereTheOthersAre) {
  MPI_Comm other = MPI_COMM_NULL;
  MPI_Comm_split(comm, rank == 0 ? MPI_UNDEFINED : 0, rank, &other);
  arm();
  set_hint(comm, "convoy_timeout", "1");
  if (rank > 0) {
    MPI_Comm_set_name(other, "pair");
    expect_sum(other, usual_memory());
    set_hint(other, "convoy_timeout", "2");
  }
  MPI_Barrier(comm);
  EXPECT_EQ(rank == 2 ? MPI_Bcast(data, kLarge, MPI_INT, 0, other) : add(), MPI_ERR_OTHER);
}

// The launcher sets CONVOY_CHECK.
using Mismatch = Mishap;

TEST_F(Mismatch, IsAnErrorOnEveryRank) {
  const bool odd = rank == 1;
  EXPECT_EQ(MPI_Bcast(data, 1, MPI_INT, odd ? 1 : 0, comm), MPI_ERR_ARG);
  EXPECT_EQ(MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INT, odd ? MPI_MAX : MPI_SUM, comm),
            MPI_ERR_ARG);
  EXPECT_EQ(MPI_Bcast(data, kLarge, odd ? MPI_FLOAT : MPI_INT, 0, comm), MPI_ERR_ARG);
  EXPECT_EQ(odd ? MPI_Barrier(comm) : add(), MPI_ERR_ARG);
  // Only ranks 1 and 2 can see this one.
  std::vector<int> sent(size, 1);
  const std::vector<int> expected(size, 1);
  const std::vector<int> places = {0, 2, 4};
  if (odd) sent[2] = 2;
  EXPECT_EQ(MPI_Alltoallv(data, sent.data(), places.data(), MPI_INT, data + 8, expected.data(),
                          places.data(), MPI_INT, comm),
            MPI_ERR_ARG);
  arm();
}

TEST_F(Mismatch, OfNonblockingCallsEndsTheirWait) {
  arm();
  MPI_Request request = MPI_REQUEST_NULL;
  EXPECT_EQ(MPI_Ibcast(data, kLarge, MPI_INT, rank == 1 ? 1 : 2, comm, &request), MPI_SUCCESS);
  EXPECT_NE(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
}

using Handler = Mishap;

int handled = 0;
void count_error(MPI_Comm* /*comm*/, int* /*code*/, ...) { ++handled; }

TEST_F(Handler, IsCalledOnceForAnError) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(count_error, &handler);
  MPI_Comm_set_errhandler(comm, handler);
  MPI_Errhandler_free(&handler);
  EXPECT_EQ(MPI_Bcast(data, 1, MPI_INT, rank, comm), MPI_ERR_ARG);
  EXPECT_EQ(handled, 1);
}

using KilledRank = Mishap;

TEST_F(KilledRank, IsAnErrorOnTheOthers) {
  arm();
  if (rank == 1) fail_in_mid_call(true);
  EXPECT_EQ(add(), MPI_ERR_OTHER);
  std::printf("rank %d got its error\n", rank);
  std::fflush(stdout);
  // MPI cannot end without rank 1.
  _exit(0);
}

using Fork = Mishap;

TEST_F(Fork, DoesNoHarmToEitherProcess) {
  arm();
  expect_sum(comm, usual_memory(), 1);
  Trial trial{Collective::allreduce, comm};
  trial.variant.form = Form::nonblocking;
  Pending pending(trial);
  MPI_Request request = pending.start();
  // The child runs the exit handlers, without the helper thread or the shared memory.
  const pid_t child = fork();
  if (child == 0) std::exit(7);
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 7 << 8);
  EXPECT_EQ(std::system("exit 0"), 0);
  complete(request);
  pending.check();
  arm();
}

using SharedMemory = Mishap;

TEST_F(SharedMemory, IsTheUsersAloneAndMarkedForRemoval) {
  const auto own_segments = [] {
    std::set<int> ids;
    std::ifstream maps("/proc/self/maps");
    for (std::string line, skipped; std::getline(maps, line);) {
      int id = 0;
      if (line.find("/SYSV") == std::string::npos) continue;
      std::istringstream(line) >> skipped >> skipped >> skipped >> skipped >> id;
      ids.insert(id);
    }
    return ids;
  };
  arm();
  int checked = 0;
  for (const int id : own_segments()) {
    shmid_ds segment{};
    ASSERT_EQ(shmctl(id, IPC_STAT, &segment), 0);
    EXPECT_EQ(segment.shm_perm.mode & (0777U | SHM_DEST), 0600U | SHM_DEST);
    ++checked;
  }
  // Of each rank's pool: one for the table of messages, and one for teams.
  EXPECT_EQ(checked, 2 * size);
}

// The launcher preloads the real one, on a machine that may have no GPU.
TEST(RealHip, IsNotStartedByHostCalls) {
  const auto hsa_is_running = [] {
    uint16_t version = 0;
    return call_by_name("hsa_system_get_info", 0, &version) == 0;
  };
  const auto threads = [] {
    const std::filesystem::directory_iterator tasks("/proc/self/task");
    return std::distance(begin(tasks), end(tasks));
  };
  start_mpi();
  const auto before = threads();
  for (const int count : {1, 16 << 20}) expect_sum(MPI_COMM_WORLD, Memory::host, count);
  EXPECT_EQ(last_route(), "pass: host memory");
  EXPECT_FALSE(hsa_is_running());
  EXPECT_EQ(threads(), before);

  int count = 0;
  call_by_name("hipGetDeviceCount", &count);
  const int found = call_by_name("hipPeekAtLastError");
  expect_sum(MPI_COMM_WORLD, Memory::host, 16 << 20);
  EXPECT_EQ(last_route(), "pass: host memory");
  EXPECT_EQ(call_by_name("hipPeekAtLastError"), found);
}

}  // namespace
}  // namespace test
