// Working on the other ranks' own buffers.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <deque>

#include "tests/mpi/trial.h"

namespace test {
namespace {

// The launcher sets CONVOY_ZERO_COPY, or on the host forces the algorithm.
class Direct : public MpiTest {
 protected:
  static void expect_direct(bool direct = true, const std::string& excuse = "") {
    EXPECT_ENGINE(excuse);
    EXPECT_EQ(last_route().rfind("engine direct", 0) == 0, direct) << last_route();
  }
};

TEST_F(Direct, ServesEveryCallWhoseBuffersItCanReach) {
  arm();
  for (const Collective collective : all_collectives()) {
    for (const Form form : kForms) {
      Trial trial{collective, comm, form == Form::blocking ? 150001 : 4201, 1, size - 1};
      trial.in_place = form == Form::nonblocking;
      trial.variant.form = form;
      trial.run();
      SCOPED_TRACE(trial.describe());
      const Collective kind = family(collective);
      const bool overlaps =
          trial.in_place && (kind == Collective::reduce_scatter || kind == Collective::alltoall);
      expect_direct(!overlaps && kind != Collective::scan && kind != Collective::exscan,
                    trial.excuse());
    }
  }
  Trial trial{Collective::allgather, comm, 4200, kCommonInts};
  if (rank == 1) trial.receive_shape = &shape_named("vector");
  trial.run();
  expect_direct(false);
}

using ZeroCopy = Direct;

TEST_F(ZeroCopy, StepsDownForMemoryThatCannotBeShared) {
  for (const Memory memory : {Memory::pool, Memory::managed, Memory::device}) {
    expect_sum(comm, rank == 1 ? memory : Memory::device);
    expect_direct(memory == Memory::device);
  }
}

TEST_F(ZeroCopy, OpensAnAllocationOnceAndNoticesItsSuccessor) {
  for (int turn = 1; turn <= 3; ++turn) {
    // At the address of the one before.
    const Buffer<int> values(Memory::device, size_t{3} * kLarge, turn);
    for (int slice = 0; slice < 3; ++slice) {
      const uint64_t opens = emulated() ? counts().opens : 0;
      MPI_Allreduce(MPI_IN_PLACE, values.data() + slice * kLarge, kLarge, MPI_INT, MPI_SUM, comm);
      expect_direct();
      if (emulated() && (turn > 1 || slice > 0)) {
        EXPECT_EQ(counts().opens - opens, slice == 0 ? size - 1 : 0);
      }
    }
    EXPECT_TRUE(same(values.get(), std::vector(values.count(), turn * size)));
  }
}

// The launcher sets CONVOY_MAPPINGS to 1.
using SmallCache = Direct;

TEST_F(SmallCache, ServesManyPendingCalls) {
  arm();
  std::array<MPI_Comm, 4> copies{};
  for (MPI_Comm& copy : copies) {
    MPI_Comm_dup(comm, &copy);
    expect_sum(copy, Memory::device);
  }
  const uint64_t open_before = emulated() ? counts().open_handles : 0;
  constexpr int kSlice = 5000;
  std::deque<Buffer<int>> buffers;
  std::vector<MPI_Request> requests;
  for (int i = 0; i < 64; ++i) {
    const Buffer<int>& values = buffers.emplace_back(Memory::device, 4 * kSlice, i + rank);
    for (int slice = 0; slice < 4; ++slice) {
      MPI_Iallreduce(MPI_IN_PLACE, values.data() + slice * kSlice, kSlice, MPI_INT, MPI_SUM,
                     copies[(slice + i) % 4], &requests.emplace_back());
    }
  }
  complete(requests, Completion::wait_all);
  expect_direct();
  for (int i = 0; i < 64; ++i) {
    EXPECT_TRUE(same(buffers[i].get(), std::vector(4 * kSlice, i * size + size * (size - 1) / 2)));
  }
  if (emulated()) {
    EXPECT_EQ(counts().open_handles, open_before);
  }
  for (MPI_Comm& copy : copies) MPI_Comm_free(&copy);
}

using Forbidden = Direct;

// As a container's profile may.
TEST_F(Forbidden, CopiesBetweenProcessesAreLeftOutByAllRanks) {
  std::array<sock_filter, 4> rules = {
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 0, 1),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{rules.size(), rules.data()};
  if (rank == 1) {
    ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
  }
  for (int call = 0; call < 2; ++call) {
    expect_sum(comm, Memory::host);
    expect_direct(false);
  }
}

}  // namespace
}  // namespace test
