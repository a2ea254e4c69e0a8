// What only Level Zero can lack.
#include <dlfcn.h>

#include "tests/mpi/api.h"

namespace test {
namespace {

using WithoutFp64 = MpiTest;

TEST_F(WithoutFp64, OnlyDoublesLeaveTheGpu) {
  const Buffer<double> doubles(Memory::device, std::vector(kLarge, 0.1 * rank));
  MPI_Allreduce(MPI_IN_PLACE, doubles.data(), kLarge, MPI_DOUBLE, MPI_MAX, comm);
  EXPECT_THAT(last_route(), EndsWith("over pinned: the GPU has no fp64"));
  EXPECT_TRUE(same(doubles.get(), std::vector(kLarge, 0.1 * (size - 1))));
  const Buffer<double> ones(Memory::device, std::vector(kLarge, 1.0));
  MPI_Reduce_local(ones.data(), doubles.data(), kLarge, MPI_DOUBLE, MPI_SUM);
  EXPECT_TRUE(same(doubles.get(), std::vector(kLarge, 1 + 0.1 * (size - 1))));
  MPI_Bcast(doubles.data(), kLarge, MPI_DOUBLE, 0, comm);
  EXPECT_ENGINE();

  const Buffer<float> floats(Memory::device, std::vector(kLarge, 3.0F * static_cast<float>(rank)));
  MPI_Allreduce(MPI_IN_PLACE, floats.data(), kLarge, MPI_FLOAT, CONVOY_API(convoy_avg)(), comm);
  EXPECT_ENGINE();
  EXPECT_TRUE(same(floats.get(), std::vector(kLarge, 1.5F * static_cast<float>(size - 1))));
}

using SharedUsm = MpiTest;

TEST_F(SharedUsm, IsMigratedOnlyByALaunchThatTouchesSome) {
  const Buffer<int> shared(Memory::managed, kLarge, 1);
  arm();
  EXPECT_EQ(side_effects().migrations, 0);
  MPI_Allreduce(MPI_IN_PLACE, shared.data(), kLarge, MPI_INT, MPI_SUM, comm);
  EXPECT_ENGINE();
  EXPECT_TRUE(same(shared.get(), std::vector(kLarge, size)));
  const uint64_t migrations = side_effects().migrations;
  EXPECT_GT(migrations, 0);
  arm();
  EXPECT_EQ(side_effects().migrations, migrations);
}

using PrivateContexts = MpiTest;

TEST_F(PrivateContexts, MakeADeviceBufferAnError) {
  const Buffer<int> values(Memory::device, kLarge);
  expect_sum(comm, Memory::host);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  EXPECT_NE(MPI_Allreduce(MPI_IN_PLACE, values.data(), kLarge, MPI_INT, MPI_SUM, comm),
            MPI_SUCCESS);
}

TEST(FailedInit, LeavesHostCallsAsTheyWere) {
  start_mpi();
  ASSERT_NE(DRIVER_FUNCTION(int (*)(unsigned), zeInit)(0), 0);
  expect_sum(MPI_COMM_WORLD, Memory::host, 1 << 20);
  EXPECT_THAT(last_route(), StartsWith("pass"));
}

TEST(UnusedLoader, IsNotStarted) {
  ASSERT_NE(driver_symbol("zeInit"), nullptr);
  start_mpi();
  expect_sum(MPI_COMM_WORLD, Memory::host, 1 << 20);
  EXPECT_EQ(dlopen("libze_intel_gpu.so.1", RTLD_LAZY | RTLD_NOLOAD), nullptr);
}

}  // namespace
}  // namespace test
