// Calls that the destructors of the program's attributes make, on what is being freed.
#include <numeric>

#include "tests/mpi/harness.h"

namespace test {
namespace {

using Freeing = MpiTest;

int say_farewell(MPI_Comm comm, int /*key*/, void* /*value*/, void* /*extra*/) {
  MPI_Barrier(comm);
  expect_sum(comm, usual_memory(), 1);
  expect_sum(comm, usual_memory());
  return MPI_SUCCESS;
}

TEST_F(Freeing, OfACommunicatorLeavesNothingForTheNextWithItsHandle) {
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, say_farewell, &key, nullptr);
  // A bit for each rank: whether its attribute is older than Convoy's. The last round has none.
  for (int order = 0; order < 5; ++order) {
    MPI_Comm pair = MPI_COMM_NULL;
    MPI_Comm_split(comm, rank < 2 ? 0 : MPI_UNDEFINED, rank, &pair);
    if (rank < 2) {
      const bool is_older = (order >> rank & 1) != 0;
      if (is_older) MPI_Comm_set_attr(pair, key, nullptr);
      if (order < 4) expect_sum(pair, usual_memory());
      if (!is_older) MPI_Comm_set_attr(pair, key, nullptr);
      MPI_Comm_free(&pair);
    }
    MPI_Comm all = MPI_COMM_NULL;
    MPI_Comm_dup(comm, &all);
    const Buffer<int> own(usual_memory(), 100, 1);
    const Buffer<int> gathered(usual_memory(), size_t{100} * size);
    MPI_Allgather(own.data(), 100, MPI_INT, gathered.data(), 100, MPI_INT, all);
    EXPECT_TRUE(same(gathered.get(), std::vector(size_t{100} * size, 1)));
    expect_sum(all, usual_memory());
    EXPECT_ENGINE();
    MPI_Comm_free(&all);
  }
  MPI_Comm_free_keyval(&key);
}

// Takes every so-manyth of 12 ints from the GPU.
void expect_picked(MPI_Datatype type, int step) {
  std::vector<int> values(12);
  std::iota(values.begin(), values.end(), 0);
  const Buffer<int> source(Memory::device, values);
  std::vector<int> picked(3);
  MPI_Sendrecv(source.data(), 1, type, 0, 0, picked.data(), 3, MPI_INT, 0, 0, MPI_COMM_SELF,
               MPI_STATUS_IGNORE);
  EXPECT_EQ(picked, (std::vector{0, step, 2 * step}));
}

using FreeingTypes = MpiTest;

TEST_F(FreeingTypes, LeavesNothingForTheNextWithItsHandle) {
  int key = MPI_KEYVAL_INVALID;
  MPI_Type_create_keyval(
      MPI_TYPE_NULL_COPY_FN,
      [](MPI_Datatype type, int, void* step, void*) {
        expect_picked(type, *static_cast<int*>(step));
        return int{MPI_SUCCESS};
      },
      &key, nullptr);
  for (int step = 2; step <= 5; ++step) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_vector(3, 1, step, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Type_set_attr(type, key, &step);
    expect_picked(type, step);
    MPI_Type_free(&type);
  }
  MPI_Type_free_keyval(&key);
}

}  // namespace
}  // namespace test
