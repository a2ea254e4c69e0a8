// One-sided calls from device memory, to a window in host memory.
#include "tests/mpi/forms.h"

namespace test {
namespace {

using testing::Each;
using testing::ElementsAre;

class OneSided : public MpiTest {
 protected:
  static constexpr int kInts = 4;

  OneSided() {
    MPI_Win_allocate(kInts * sizeof(int), sizeof(int), MPI_INFO_NULL, comm,
                     static_cast<void*>(&exposed), &window);
    std::fill_n(exposed, kInts, 100 + rank);
    MPI_Barrier(comm);
  }
  ~OneSided() override { MPI_Win_free(&window); }

  MPI_Win window = MPI_WIN_NULL;
  int* exposed = nullptr;
  int next = (rank + 1) % size;
  int previous = (rank + size - 1) % size;
};

TEST_F(OneSided, PutAndGetBetweenFences) {
  MPI_Datatype every_other = MPI_DATATYPE_NULL;
  MPI_Type_vector(2, 1, 2, MPI_INT, &every_other);
  MPI_Type_commit(&every_other);
  const Buffer<int> sent(Memory::device, {rank, -1, rank + 10});
  const Buffer<int> fetched(Memory::device, 3, -1);
  MPI_Win_fence(0, window);
  MPI_Put(sent.data(), 1, every_other, next, 0, 2, MPI_INT, window);
  EXPECT_EQ(last_route(), "stage: the MPI is not GPU-aware");
  MPI_Get(fetched.data(), 1, every_other, next, 2, 2, MPI_INT, window);
  MPI_Type_free(&every_other);
  MPI_Win_fence(0, window);
  EXPECT_THAT(std::vector(exposed, exposed + 2), ElementsAre(previous, previous + 10));
  EXPECT_THAT(fetched.get(), ElementsAre(100 + next, -1, 100 + next));
}

TEST_F(OneSided, ResultsComeWithEveryKindOfFlush) {
  for (int way = 0; way < 6; ++way) {
    const Buffer<int> fetched(Memory::device, kInts);
    way == 0 ? MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window) : MPI_Win_lock_all(0, window);
    MPI_Get(fetched.data(), kInts, MPI_INT, next, 0, kInts, MPI_INT, window);
    if (way == 0) MPI_Win_unlock(next, window);
    if (way == 1) MPI_Win_unlock_all(window);
    if (way == 2) MPI_Win_flush(next, window);
    if (way == 3) MPI_Win_flush_local(next, window);
    if (way == 4) MPI_Win_flush_all(window);
    if (way == 5) MPI_Win_flush_local_all(window);
    EXPECT_THAT(fetched.get(), Each(100 + next)) << way;
    if (way > 1) MPI_Win_unlock_all(window);
  }
}

TEST_F(OneSided, AtomicCallsTakeEachBufferFromEitherMemory) {
  const Buffer<int> numbers(Memory::device, {1, 7, 101 + next});
  const Buffer<int> results(Memory::device, 4, -1);
  const int two = 2;
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, window);
  MPI_Accumulate(numbers.data(), 1, MPI_INT, next, 0, 1, MPI_INT, MPI_SUM, window);
  MPI_Compare_and_swap(numbers.data() + 1, numbers.data() + 2, results.data(), MPI_INT, next, 0,
                       window);
  MPI_Fetch_and_op(&two, results.data() + 1, MPI_INT, next, 0, MPI_SUM, window);
  MPI_Get_accumulate(numbers.data() + 1, 1, MPI_INT, results.data() + 2, 1, MPI_INT, next, 0, 1,
                     MPI_INT, MPI_PROD, window);
  MPI_Fetch_and_op(nullptr, results.data() + 3, MPI_INT, next, 0, MPI_NO_OP, window);
  MPI_Win_unlock(next, window);
  EXPECT_THAT(results.get(), ElementsAre(101 + next, 7, 9, 63));
}

TEST_F(OneSided, ARequestOrAFlushWritesTheResultOnce) {
  MPI_Win_lock_all(0, window);
  for (const bool flush_first : {false, true}) {
    Buffer<int> fetched(Memory::device, kInts);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Rget(fetched.data(), kInts, MPI_INT, next, 0, kInts, MPI_INT, window, &request);
    for (const bool flushes : {flush_first, !flush_first}) {
      flushes ? static_cast<void>(MPI_Win_flush(next, window))
              : static_cast<void>(complete(request, Completion::test));
      EXPECT_THAT(fetched.get(), Each(flushes == flush_first ? 100 + next : -1));
      fetched.set(std::vector(kInts, -1));
    }
  }
  MPI_Win_unlock_all(window);
}

}  // namespace
}  // namespace test
