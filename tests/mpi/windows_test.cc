// Windows in device memory. random_windows_test.cc has most combinations of calls, types and
// epochs.
#include <unistd.h>

#include <complex>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <optional>
#include <thread>

#include "tests/mpi/window.h"

namespace test {
namespace {

using testing::Each;
using testing::ElementsAre;
using Flavor = Window::Flavor;

class Windows : public MpiTest {
 protected:
  Windows() { use_own_gpu(); }

  // Accumulates one element into the next rank's, with the result that it expects.
  template <class T>
  void expect_update(MPI_Datatype type, MPI_Op op, T before, T operand, T after) {
    const Buffer<T> exposed(Memory::device, 3, before);
    const Buffer<T> sent(Memory::device, 2, operand);
    const Buffer<T> fetched(Memory::device, 2, operand);
    const Window window(Flavor::created, exposed, comm);
    MPI_Win_fence(0, window.handle);
    MPI_Get_accumulate(sent.data(), 2, type, fetched.data(), 2, type, next, sizeof(T), 2, type, op,
                       window.handle);
    MPI_Win_fence(0, window.handle);
    EXPECT_TRUE(fetched.get() == std::vector(2, before));
    EXPECT_TRUE(exposed.get() == std::vector({before, after, after}));
  }

  int next = (rank + 1) % size;
  int previous = (rank + size - 1) % size;
};

TEST_F(Windows, ReduceNumbersThatHaveNoKernel) {
  constexpr long double kTiny = 0x1p-60L;
  using Complex = std::complex<long double>;
  expect_update<long double>(MPI_LONG_DOUBLE, MPI_SUM, 1, kTiny, 1 + kTiny);
  expect_update<long double>(MPI_LONG_DOUBLE, MPI_PROD, 3, -2, -6);
  expect_update<long double>(MPI_LONG_DOUBLE, MPI_MIN, 3, -2, -2);
  expect_update<long double>(MPI_LONG_DOUBLE, MPI_MAX, 3, -2, 3);
  expect_update<Complex>(MPI_C_LONG_DOUBLE_COMPLEX, MPI_SUM, {1, 2}, {3, 4}, {4, 6});
  expect_update<Complex>(MPI_C_LONG_DOUBLE_COMPLEX, MPI_PROD, {1, 2}, {3, 4}, {-5, 10});
  expect_update<std::complex<float>>(MPI_C_FLOAT_COMPLEX, MPI_PROD, {1, 2}, {3, 4}, {-5, 10});
}

TEST_F(Windows, ReducePairsWithPadding) {
  using std::pair;
  expect_update<pair<int16_t, int>>(MPI_SHORT_INT, MPI_MINLOC, {5, 1}, {4, 70000}, {4, 70000});
  expect_update<pair<double, int>>(MPI_DOUBLE_INT, MPI_MAXLOC, {5, 9}, {5, 2}, {5, 2});
  expect_update<pair<int64_t, int>>(MPI_LONG_INT, MPI_MAXLOC, {5, 9}, {4, 2}, {5, 9});
  expect_update<pair<long double, int>>(MPI_LONG_DOUBLE_INT, MPI_MINLOC, {5, 9}, {4, 2}, {4, 2});
}

TEST_F(Windows, KeepTheProgramsAttributes) {
  const Buffer<int> exposed(Memory::device, 5 + rank);
  MPI_Win window = MPI_WIN_NULL;
  call_by_name("MPI_Win_create_c", exposed.data(), MPI_Aint{4} * exposed.count(), MPI_Aint{4},
               MPI_Info{MPI_INFO_NULL}, comm, &window);
  const auto attribute = [&](int key) {
    void* value = nullptr;
    int found = 0;
    MPI_Win_get_attr(window, key, static_cast<void*>(&value), &found);
    return value;
  };
  EXPECT_EQ(attribute(MPI_WIN_BASE), exposed.data());
  EXPECT_EQ(*static_cast<MPI_Aint*>(attribute(MPI_WIN_SIZE)), 4 * exposed.count());
  EXPECT_EQ(*static_cast<int*>(attribute(MPI_WIN_DISP_UNIT)), 4);
  EXPECT_EQ(*static_cast<int*>(attribute(MPI_WIN_CREATE_FLAVOR)), MPI_WIN_FLAVOR_CREATE);
  MPI_Win_fence(0, window);
  MPI_Put(&rank, 1, MPI_INT, next, 4 + next, 1, MPI_INT, window);
  MPI_Put(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  EXPECT_EQ(exposed.get().back(), previous);
  MPI_Win_free(&window);
}

// MPI promises that this finishes.
TEST_F(Windows, AreServedWhileTheTargetIsInAnotherCall) {
  for (const Flavor flavor : Window::kFlavors) {
    const Buffer<int> exposed(Memory::device, 1, 7);
    const Buffer<int> fetched(Memory::device, 1);
    const Window window(flavor, exposed, comm);
    if (rank == 0) {
      MPI_Win_start(Group(comm, {size - 1}).handle, 0, window.handle);
      MPI_Get(fetched.data(), 1, MPI_INT, size - 1, window.at(size - 1), 1, MPI_INT, window.handle);
      MPI_Win_complete(window.handle);
      MPI_Send(nullptr, 0, MPI_INT, size - 1, 0, comm);
      EXPECT_THAT(fetched.get(), ElementsAre(7));
    } else if (rank == size - 1) {
      MPI_Win_post(Group(comm, {0}).handle, 0, window.handle);
      MPI_Recv(nullptr, 0, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
      MPI_Win_wait(window.handle);
    }
  }
}

TEST_F(Windows, PassOnWhatTheyHaveFetchedIntoThemselves) {
  for (const Flavor flavor : Window::kFlavors) {
    Buffer<int> exposed(Memory::device, {rank, -1, -1});
    const Window window(flavor, exposed, comm);
    MPI_Win_fence(0, window.handle);
    const int overwritten = 1 << 20;
    exposed.write(sizeof(int), &overwritten, sizeof(int));
    for (const int i : {0, 1}) {
      MPI_Get(exposed.data() + i + 1, 1, MPI_INT, next, window.at(next, MPI_Aint{4} * i), 1,
              MPI_INT, window.handle);
      MPI_Win_fence(0, window.handle);
    }
    EXPECT_THAT(exposed.get(), ElementsAre(rank, next, (rank + 2) % size));
  }
}

TEST_F(Windows, WaitForALateTarget) {
  for (const Flavor flavor : Window::kFlavors) {
    Buffer<int> exposed(Memory::device, 2, -1);
    const Buffer<int> sent(Memory::device, 1, 5);
    const Window window(flavor, exposed, comm);
    for (const bool fences : {true, false}) {
      if (rank == 1) {
        std::this_thread::sleep_for(std::chrono::milliseconds(30));
        exposed.set({0, 0});
      }
      if (fences) MPI_Win_fence(MPI_MODE_NOPRECEDE, window.handle);
      if (!fences && rank == 0) MPI_Win_start(Group(comm, {1}).handle, 0, window.handle);
      if (!fences && rank == 1) MPI_Win_post(Group(comm, {0}).handle, 0, window.handle);
      if (rank == 0) MPI_Put(sent.data(), 1, MPI_INT, 1, window.at(1), 1, MPI_INT, window.handle);
      if (fences) MPI_Win_fence(MPI_MODE_NOSUCCEED, window.handle);
      if (!fences && rank == 0) MPI_Win_complete(window.handle);
      if (!fences && rank == 1) MPI_Win_wait(window.handle);
      if (rank == 1) {
        EXPECT_THAT(exposed.get(), ElementsAre(5, 0));
      }
    }
  }
}

using PassiveTargets = Windows;

TEST_F(PassiveTargets, AreServedWhileTheyCompute) {
  const Buffer<int> exposed(Memory::device, 2, 1);
  const Buffer<int> sent(Memory::device, 1, 5);
  const Window window(Flavor::created, exposed, comm);
  if (rank == 0) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, size - 1, 0, window.handle);
    MPI_Put(sent.data(), 1, MPI_INT, size - 1, 0, 1, MPI_INT, window.handle);
    MPI_Win_flush(size - 1, window.handle);
    MPI_Accumulate(sent.data(), 1, MPI_INT, size - 1, sizeof(int), 1, MPI_INT, MPI_SUM,
                   window.handle);
    MPI_Win_unlock(size - 1, window.handle);
  } else if (rank == size - 1) {
    std::optional<LongKernel> kernel;
    if (emulated() && !on_level_zero()) kernel.emplace();
    std::array<int, 2> seen{};
    while (seen[1] != 6) gpu().read_at_once(seen.data(), exposed.data(), sizeof seen);
    EXPECT_EQ(seen[0], 5);
  }
}

// MPICH 4.0 gets this wrong.
TEST_F(PassiveTargets, CompareUnsignedNumbersAsSuch) {
  expect_update<unsigned>(MPI_UNSIGNED, MPI_MAX, 1, UINT32_MAX, UINT32_MAX);
}

TEST_F(PassiveTargets, CountUnderTheirLocksAndByAtomics) {
  constexpr int kTurns = 20;
  for (const Flavor flavor : Window::kFlavors) {
    const Buffer<int> exposed(Memory::device, 2);
    Buffer<int> own(Memory::device, 1);
    const Window window(flavor, exposed, comm);
    std::vector<int> tickets(kTurns);
    for (int& ticket : tickets) {
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.handle);
      MPI_Get(own.data(), 1, MPI_INT, 0, window.at(0), 1, MPI_INT, window.handle);
      MPI_Win_flush(0, window.handle);
      own.set({own.get()[0] + 1});
      MPI_Put(own.data(), 1, MPI_INT, 0, window.at(0), 1, MPI_INT, window.handle);
      MPI_Win_unlock(0, window.handle);
      const int one = 1;
      MPI_Win_lock_all(0, window.handle);
      MPI_Fetch_and_op(&one, &ticket, MPI_INT, 0, window.at(0, sizeof(int)), MPI_SUM,
                       window.handle);
      MPI_Win_unlock_all(window.handle);
    }
    int sum = std::accumulate(tickets.begin(), tickets.end(), 0);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
    const int all = kTurns * size;
    EXPECT_EQ(sum, all * (all - 1) / 2);
    EXPECT_THAT(exposed.get(), Each(rank == 0 ? all : 0));
  }
}

TEST_F(PassiveTargets, TakeMemoryThatComesAndGoesWithinAnEpoch) {
  const Buffer<int> on_host(Memory::host, 1);
  const Window window(Flavor::dynamic, on_host, comm);
  MPI_Win_set_errhandler(window.handle, MPI_ERRORS_RETURN);
  MPI_Win_lock_all(0, window.handle);
  for (int turn = 1; turn <= 3; ++turn) {
    const Buffer<int> sent(Memory::device, 1, turn);
    const Buffer<int> attached(Memory::device, 1);
    MPI_Win_attach(window.handle, attached.data(), sizeof(int));
    MPI_Aint address = 0;
    MPI_Get_address(attached.data(), &address);
    MPI_Sendrecv_replace(&address, 1, MPI_AINT, previous, 0, next, 0, comm, MPI_STATUS_IGNORE);
    // One type reaches from the host into the GPU.
    const std::array<MPI_Aint, 2> places = {window.at(next), address};
    MPI_Datatype both = MPI_DATATYPE_NULL;
    MPI_Type_create_hindexed_block(2, 1, places.data(), MPI_INT, &both);
    MPI_Type_commit(&both);
    MPI_Put(sent.data(), 1, MPI_INT, next, address, 1, MPI_INT, window.handle);
    MPI_Put(&rank, 1, MPI_INT, next, window.at(next), 1, MPI_INT, window.handle);
    MPI_Win_flush(next, window.handle);
    std::array<int, 2> fetched{};
    MPI_Get(fetched.data(), 2, MPI_INT, next, 0, 1, both, window.handle);
    MPI_Win_flush(next, window.handle);
    MPI_Type_free(&both);
    EXPECT_THAT(fetched, ElementsAre(rank, turn));
    MPI_Barrier(comm);
    // The emulator ends a process that frees what another has open.
    MPI_Win_detach(window.handle, attached.data());
    MPI_Barrier(comm);
  }
  MPI_Win_unlock_all(window.handle);
}

using ThreadedWindows = Windows;

TEST_F(ThreadedWindows, TakeAccessesFromSeveralThreads) {
  constexpr int kThreads = 3;
  constexpr int kTurns = 20;
  const Buffer<int> exposed(Memory::device, kThreads + 1);
  const Buffer<int> ones(Memory::device, 1, 1);
  const Window window(Flavor::created, exposed, comm);
  MPI_Win_lock_all(0, window.handle);
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (MPI_Aint thread = 1; thread <= kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      for (int turn = 0; turn < kTurns; ++turn) {
        MPI_Accumulate(ones.data(), 1, MPI_INT, next, 0, 1, MPI_INT, MPI_SUM, window.handle);
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Rput(ones.data(), 1, MPI_INT, next, 4 * thread, 1, MPI_INT, window.handle, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Win_flush(next, window.handle);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  MPI_Win_unlock_all(window.handle);
  MPI_Barrier(comm);
  EXPECT_THAT(exposed.get(), ElementsAre(kThreads * kTurns, 1, 1, 1));
}

class WindowCounts : public Windows {
 protected:
  // Of the second of two epochs, in which rank 0 makes the accesses.
  static emulator::Counts of_warm_epoch(const Window& window,
                                        const std::function<void()>& accesses) {
    emulator::Counts before{};
    for (int turn = 0; turn < 2; ++turn) {
      gpu().finish_all();
      before = counts();
      MPI_Win_fence(0, window.handle);
      if (rank_in() == 0) accesses();
      MPI_Win_fence(0, window.handle);
    }
    emulator::Counts taken = counts();
    taken.launches += taken.copies - before.launches - before.copies;
    taken.host_link_bytes -= before.host_link_bytes;
    taken.allocations += taken.opens - before.allocations - before.opens;
    return taken;
  }
};

TEST_F(WindowCounts, OfALargePutOrGetAreOneCopy) {
  constexpr int kInts = kMiB / sizeof(int);
  for (const Flavor flavor : Window::kFlavors) {
    const Buffer<int> exposed(Memory::device, kInts, rank);
    const Buffer<int> own(Memory::device, kInts, 9);
    const Window window(flavor, exposed, comm);
    for (const char* name : {"MPI_Get", "MPI_Put"}) {
      const emulator::Counts taken = of_warm_epoch(window, [&] {
        call_by_name(name, own.data(), kInts, MPI_Datatype{MPI_INT}, 1, window.at(1), kInts,
                     MPI_Datatype{MPI_INT}, window.handle);
        EXPECT_EQ(last_route(), "engine map over gpu");
      });
      EXPECT_EQ(taken.launches, rank == 0 ? 1 : 0) << name;
      EXPECT_EQ(taken.host_link_bytes, 0) << name;
      EXPECT_EQ(taken.allocations, 0) << name;
    }
    EXPECT_THAT(own.get(), Each(rank == 0 ? 1 : 9));
  }
}

// A launch takes 32, and the progress thread may launch a few early.
TEST_F(WindowCounts, OfManySmallAccessesAreFewLaunches) {
  constexpr int kCalls = 256;
  const Buffer<int> exposed(Memory::device, kCalls);
  const Buffer<int> own(Memory::device, kCalls, 1);
  const Window window(Flavor::created, exposed, comm);
  const emulator::Counts puts = of_warm_epoch(window, [&] {
    for (MPI_Aint i = 0; i < kCalls; ++i)
      MPI_Put(own.data() + i, 1, MPI_INT, 1, 4 * i, 1, MPI_INT, window.handle);
  });
  EXPECT_LE(puts.launches, kCalls / 8);
  EXPECT_EQ(puts.host_link_bytes, 0);
  const emulator::Counts sums = of_warm_epoch(window, [&] {
    for (MPI_Aint i = 0; i < kCalls; ++i)
      MPI_Accumulate(own.data() + i, 1, MPI_INT, 1, 4 * (i / 2), 1, MPI_INT, MPI_SUM,
                     window.handle);
  });
  EXPECT_LE(sums.launches, kCalls / 2);
  EXPECT_EQ(exposed.get()[0], rank == 1 ? 5 : 0);
}

TEST_F(WindowCounts, OfAWindowOnTheHostAreNone) {
  const auto threads = [] {
    const std::filesystem::directory_iterator tasks("/proc/self/task");
    return std::count_if(begin(tasks), end(tasks), [](const std::filesystem::path& task) {
      std::string name;
      std::ifstream(task / "comm") >> name;
      return name == "convoy";
    });
  };
  const auto before = threads();
  for (const Flavor flavor : Window::kFlavors) {
    const Buffer<int> exposed(Memory::host, 1);
    const Window window(flavor, exposed, comm);
    MPI_Allreduce(MPI_IN_PLACE, exposed.data(), 1, MPI_INT, MPI_SUM, comm);
    const emulator::Counts taken = of_warm_epoch(window, [&] {
      MPI_Put(&size, 1, MPI_INT, 1, window.at(1), 1, MPI_INT, window.handle);
      EXPECT_EQ(last_route(), "pass: small");
    });
    EXPECT_EQ(taken.launches + taken.allocations, 0);
    EXPECT_EQ(threads(), before);
    EXPECT_EQ(exposed.get()[0], rank == 1 ? size : 0);
  }
}

using WindowErrors = Windows;

TEST_F(WindowErrors, OfRangeChangeNothing) {
  const Buffer<int> sent(Memory::device, 4, 1);
  MPI_Datatype wide = MPI_DATATYPE_NULL;
  MPI_Type_vector(2, 1, 4, MPI_INT, &wide);
  MPI_Type_commit(&wide);
  for (const Flavor flavor : Window::kFlavors) {
    const Buffer<int> exposed(Memory::device, 8, -1);
    const Window window(flavor, exposed, 4 * sizeof(int), comm);
    MPI_Win_set_errhandler(window.handle, MPI_ERRORS_RETURN);
    MPI_Win_fence(0, window.handle);
    const auto put = [&](int count, MPI_Aint offset, int target_count, MPI_Datatype type) {
      return error_class(MPI_Put(sent.data(), count, MPI_INT, next, window.at(next, offset),
                                 target_count, type, window.handle));
    };
    EXPECT_EQ(put(4, 4, 4, MPI_INT), MPI_ERR_RMA_RANGE);
    EXPECT_EQ(put(1, -4, 1, MPI_INT), MPI_ERR_RMA_RANGE);
    EXPECT_EQ(put(1, INT64_MAX / 2, 1, MPI_INT), MPI_ERR_RMA_RANGE);
    EXPECT_EQ(put(2, 0, 1, wide), MPI_ERR_RMA_RANGE);
    EXPECT_EQ(error_class(MPI_Fetch_and_op(sent.data(), sent.data() + 1, MPI_INT, next,
                                           window.at(next, 16), MPI_SUM, window.handle)),
              MPI_ERR_RMA_RANGE);
    EXPECT_EQ(put(1, 12, 1, MPI_INT), MPI_SUCCESS);
    MPI_Win_fence(0, window.handle);
    EXPECT_THAT(exposed.get(), ElementsAre(-1, -1, -1, 1, -1, -1, -1, -1));
  }
  MPI_Type_free(&wide);
}

TEST_F(WindowErrors, OfOrderAndArgumentsAreNamed) {
  const Buffer<float> exposed(Memory::device, 4);
  const Window window(Flavor::created, exposed, comm);
  const MPI_Win handle = window.handle;
  MPI_Win_set_errhandler(handle, MPI_ERRORS_RETURN);
  const std::array<float, 2> sent = {1, 1};
  const auto accumulate = [&](int count, int target, MPI_Op op) {
    return error_class(
        MPI_Accumulate(sent.data(), count, MPI_FLOAT, target, 0, 1, MPI_FLOAT, op, handle));
  };
  EXPECT_EQ(accumulate(1, next, MPI_SUM), MPI_ERR_RMA_SYNC);
  for (const int result :
       {MPI_Win_unlock(next, handle), MPI_Win_flush(next, handle), MPI_Win_complete(handle),
        MPI_Win_wait(handle), MPI_Win_unlock_all(handle)})
    EXPECT_EQ(error_class(result), MPI_ERR_RMA_SYNC);
  EXPECT_EQ(error_class(MPI_Win_lock(-1, next, 0, handle)), MPI_ERR_LOCKTYPE);
  MPI_Win_lock_all(0, handle);
  EXPECT_EQ(error_class(MPI_Win_fence(0, handle)), MPI_ERR_RMA_SYNC);
  EXPECT_EQ(accumulate(1, size, MPI_SUM), MPI_ERR_RANK);
  EXPECT_EQ(accumulate(-1, next, MPI_SUM), MPI_ERR_COUNT);
  EXPECT_EQ(accumulate(2, next, MPI_SUM), MPI_ERR_TRUNCATE);
  EXPECT_EQ(accumulate(1, next, MPI_BXOR), MPI_ERR_OP);
  MPI_Win_unlock_all(handle);
  MPI_Barrier(comm);
  EXPECT_THAT(exposed.get(), Each(0));
}

using ShadowedWindows = Windows;

TEST_F(ShadowedWindows, RefuseToBePassiveTargets) {
  for (const Flavor flavor : Window::kFlavors) {
    const Buffer<int> exposed(Memory::device, 1, -1);
    const Window window(flavor, exposed, comm);
    MPI_Win_set_errhandler(window.handle, MPI_ERRORS_RETURN);
    int* model = nullptr;
    int found = 0;
    MPI_Win_get_attr(window.handle, MPI_WIN_MODEL, static_cast<void*>(&model), &found);
    EXPECT_EQ(*model, MPI_WIN_SEPARATE);
    MPI_Win_lock_all(0, window.handle);
    EXPECT_EQ(
        error_class(MPI_Put(&rank, 1, MPI_INT, next, window.at(next), 1, MPI_INT, window.handle)),
        MPI_ERR_UNSUPPORTED_OPERATION);
    MPI_Win_unlock_all(window.handle);
  }
}

using WindowsOfTheDead = Windows;

// Rank 1 dies with a lock. The survivor is in a fence, or else wants that lock.
TEST_F(WindowsOfTheDead, GiveAnError) {
  const Buffer<int> exposed(Memory::device, 1);
  const Window window(Flavor::created, exposed, comm);
  MPI_Win_set_errhandler(window.handle, MPI_ERRORS_RETURN);
  if (rank == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.handle);
  MPI_Barrier(comm);
  if (rank == 1) kill(getpid(), SIGKILL);
  EXPECT_NE(env_number("TEST_FENCE", 0) != 0 ? MPI_Win_fence(0, window.handle)
                                             : MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window.handle),
            MPI_SUCCESS);
  std::fputs("the survivor got its error\n", stderr);
  _exit(EXIT_SUCCESS);
}

}  // namespace
}  // namespace test
