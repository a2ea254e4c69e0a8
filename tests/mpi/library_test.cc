// Handing calls to the vendor's library that CONVOY_BACKEND names.
#include <dlfcn.h>

#include <thread>

#include "tests/mpi/trial.h"

namespace test {
namespace {

class Library : public MpiTest {
 protected:
  static std::string own_route() { return text("engine ", std::getenv("CONVOY_BACKEND")); }
  static void expect_library() { EXPECT_EQ(last_route(), own_route()); }
  static void expect_own_schedule(const std::string& because) {
    EXPECT_THAT(last_route(),
                testing::MatchesRegex("engine [a-z]+ over [a-z]+: the library " + because));
  }
  // That the stand-in has.
  static int communicators() {
    const char* file = on_level_zero() ? "libccl.so.2"
                       : on_rocm()     ? "librccl.so.1"
                                       : "libnccl.so.2";
    void* library = dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
    void* count = library == nullptr ? nullptr : dlsym(library, "emulator_ccl_communicators");
    return count == nullptr ? 0 : reinterpret_cast<int (*)()>(count)();
  }
};

TEST_F(Library, WritesOnlyTheResultOfAReduceScatterInPlace) {
  const Buffer<int> values(usual_memory(), size_t{kLarge} * size, 1);
  MPI_Reduce_scatter_block(MPI_IN_PLACE, values.data(), kLarge, MPI_INT, MPI_SUM, comm);
  expect_library();
  std::vector expected(kLarge, size);
  expected.resize(values.count(), 1);
  EXPECT_TRUE(same(values.get(), expected));
}

TEST_F(Library, RunsWhatItHasAndLeavesTheRest) {
  using C = Collective;
  for (const C collective : all_collectives()) {
    for (const bool in_place : {false, true}) {
      const Trial trial{collective, comm, 4201, 1, size - 1, in_place};
      trial.run();
      SCOPED_TRACE(trial.describe());
      const C kind = family(collective);
      const bool native = collective <= C::allreduce || collective == C::reduce_scatter_block ||
                          collective == C::allgather;
      const bool by_messages = on_gpu(usual_memory()) && !on_level_zero() &&
                               !traits(collective).reduces && !(kind == C::alltoall && in_place);
      native || by_messages ? expect_library() : expect_own_schedule("lacks this call or layout");
    }
  }

  Trial trial{C::allreduce, comm};
  trial.op = MPI_BXOR;
  trial.run();
  expect_own_schedule("lacks this op or type");
  trial.op = MPI_MAX;
  trial.variant.form = Form::nonblocking;
  trial.run();
  expect_own_schedule("serves only blocking calls");

  // On one rank alone.
  trial = {C::bcast, comm, 4200, kCommonInts};
  if (rank == 1) trial.receive_shape = &shape_named("vector");
  trial.run();
  expect_own_schedule("lacks this call or layout");
}

using LibraryByRule = Library;

TEST_F(LibraryByRule, TakesItsRangeOfSizes) {
  const std::string library = on_level_zero() ? "oneccl" : on_rocm() ? "rccl" : "nccl";
  ASSERT_EQ(set_hint(comm, "convoy_algorithm",
                     text("allreduce, bytes>=128K, bytes<1M: ", library, "; ring").c_str()),
            MPI_SUCCESS);
  for (const auto& [kib, route] : {std::pair<int, std::string>(127, "ring " + usual_link()),
                                   {1024, "ring " + usual_link()},
                                   {128, library}}) {
    EXPECT_EQ(communicators(), 0);
    expect_sum(comm, Memory::device, kib * 256);
    EXPECT_THAT(last_route(), testing::MatchesRegex("engine " + route));
  }
  // What it cannot take goes on to the next rule.
  Trial trial{Collective::allreduce, comm, 40000};
  trial.op = MPI_BXOR;
  trial.run();
  EXPECT_EQ(last_route(), "engine ring over gpu: the library lacks this op or type");
  trial.op = MPI_SUM;
  trial.variant.form = Form::nonblocking;
  trial.run();
  expect_own_schedule("serves only blocking calls");
  trial.ints = kLarge;
  trial.run();
  EXPECT_ENGINE();

  EXPECT_EQ(communicators(), 1);
  ASSERT_EQ(set_hint(comm, "convoy_algorithm", "auto"), MPI_SUCCESS);
  EXPECT_EQ(communicators(), 0);
}

using LibraryOnGpus = Library;

// The launcher sets CONVOY_BACKEND_LIMIT to 2 on one rank.
TEST_F(LibraryOnGpus, GetsCommunicatorsLateAndUpToALimit) {
  expect_sum(comm, Memory::device, 1);
  expect_sum(comm, rank == 0 ? Memory::host : Memory::device);
  EXPECT_EQ(communicators(), 0);
  std::array<MPI_Comm, 3> copies{};
  for (MPI_Comm& copy : copies) {
    MPI_Comm_dup(comm, &copy);
    expect_sum(copy, Memory::device);
    &copy == &copies[2] ? expect_own_schedule("has its most communicators") : expect_library();
  }
  EXPECT_EQ(communicators(), 2);
  MPI_Comm_free(&copies[0]);
  EXPECT_EQ(communicators(), 1);
  expect_sum(copies[2], Memory::device);
  expect_library();
  // These two are left for MPI_Finalize.
}

// The stand-in aborts if two communicators are in use at once.
using LibraryWithThreads = Library;

TEST_F(LibraryWithThreads, ServesOneThreadAtATime) {
  std::array<MPI_Comm, 2> copies{};
  for (MPI_Comm& copy : copies) MPI_Comm_dup(comm, &copy);
  const auto work = [](MPI_Comm copy, int calls) {
    for (int call = 0; call < calls; ++call) expect_sum(copy, Memory::device);
  };
  for (MPI_Comm copy : copies) work(copy, 1);
  // Rank 0's first thread has the library's turn, for a call that the others have not begun.
  std::thread first;
  if (rank == 0) {
    first = std::thread(work, copies[0], 11);
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
  }
  work(copies[1], 1);
  expect_own_schedule("is busy on another thread");
  if (rank != 0) first = std::thread(work, copies[0], 11);
  std::thread second(work, copies[1], 10);
  first.join();
  second.join();
  for (MPI_Comm& copy : copies) {
    expect_sum(copy, Memory::device);
    expect_library();
    MPI_Comm_free(&copy);
  }
}

using LibraryRefused = Library;

TEST_F(LibraryRefused, LeavesAllCallsToTheOwnSchedules) {
  for (int call = 0; call < 2; ++call) {
    expect_sum(comm, Memory::device);
    expect_own_schedule(std::getenv("TEST_BECAUSE"));
  }
  EXPECT_EQ(communicators(), 0);
}

using LibraryFailure = Library;

// The launcher has rank 1's second call fail.
TEST_F(LibraryFailure, IsAnErrorOnEveryRank) {
  arm();
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  const Buffer<int> values(Memory::device, kLarge);
  for (int call = 0; call < 2; ++call) {
    EXPECT_EQ(MPI_Allreduce(MPI_IN_PLACE, values.data(), kLarge, MPI_INT, MPI_SUM, comm),
              MPI_ERR_OTHER);
  }
  EXPECT_EQ(communicators(), 0);
}

using LibraryReset = Library;

TEST_F(LibraryReset, LeavesLaterCallsToTheOwnSchedules) {
  arm();
  if (rank == 1) reset_gpu();
  expect_sum(comm, Memory::device);
  expect_own_schedule("cannot take this memory");
}

using LibraryOverMpi = Library;

TEST_F(LibraryOverMpi, IsNotEnteredAgain) {
  for (int call = 0; call < 3; ++call) {
    expect_sum(comm, Memory::host);
    expect_library();
  }
}

}  // namespace
}  // namespace test
