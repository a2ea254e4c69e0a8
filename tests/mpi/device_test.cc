// What real GPUs demand: ordering against streams, kinds of memory, contexts.
#include "tests/mpi/trial.h"

namespace test {
namespace {

using Device = MpiTest;

TEST_F(Device, WaitsForWorkOnTheDefaultStream) {
  SKIP_ON_LEVEL_ZERO();
  for (const int count : {1, kLarge}) {
    const Buffer<int> written(Memory::device, count, rank + 1);
    const Buffer<int> stale(Memory::device, count, -1);
    const Buffer<int> input(Memory::device, count);
    const Buffer<int> output(Memory::device, count);
    const RawBuffer ballast(Memory::device, 32 * kMiB);
    gpu().finish_all();
    gpu().queue_copy(ballast.address(), ballast.address() + 16 * kMiB, 16 * kMiB);
    gpu().queue_copy(input.data(), written.data(), count * sizeof(int));
    // This one would land on the result.
    gpu().queue_copy(output.data(), stale.data(), count * sizeof(int));
    MPI_Allreduce(input.data(), output.data(), count, MPI_INT, MPI_SUM, comm);
    EXPECT_TRUE(same(output.get(), std::vector(count, size * (size + 1) / 2)));
  }
  EXPECT_ENGINE();
}

TEST_F(Device, HasTheResultReadyForEveryStream) {
  for (const int count : {1, static_cast<int>(2 * kMiB)}) {
    const Buffer<int> values(Memory::device, count, rank + 1);
    const Buffer<int> seen(Memory::pinned, count);
    MPI_Allreduce(MPI_IN_PLACE, values.data(), count, MPI_INT, MPI_SUM, comm);
    gpu().read_at_once(seen.data(), values.data(), count * sizeof(int));
    EXPECT_TRUE(same(seen.get(), std::vector(count, size * (size + 1) / 2)));
  }
  EXPECT_ENGINE();
}

TEST_F(Device, LeavesTheThreadsContextAsItWas) {
  SKIP_ON_LEVEL_ZERO();
  for (const int count : {1, kLarge}) {
    const Buffer<int> values(Memory::device, count, 1);
    // Too large for the heap, so that the driver is asked about it.
    const RawBuffer on_host(Memory::host, 64 * kMiB);
    EXPECT_TRUE(gpu().is_undisturbed_by([&] {
      MPI_Allreduce(MPI_IN_PLACE, values.data(), count, MPI_INT, MPI_SUM, comm);
      MPI_Send(on_host.address(), 1, MPI_INT, MPI_PROC_NULL, 0, comm);
      MPI_Reduce_local(on_host.address(), on_host.address() + 4, 1, MPI_INT, MPI_BOR);
    }));
    EXPECT_TRUE(same(values.get(), std::vector(count, size)));
  }
  EXPECT_ENGINE();
}

TEST_F(Device, FollowsBuffersFromOneGpuToAnother) {
  const int gpus = gpu().count();
  for (const int shift : {0, 1, 0}) {
    use_gpu((rank + shift) % gpus);
    arm();
  }
}

TEST_F(Device, MixesPoolAndOrdinaryMemory) {
  expect_sum(comm, rank == 0 ? Memory::pool : Memory::device, static_cast<int>(4 * kMiB));
  EXPECT_ENGINE();
  gpu().finish_all();
}

TEST_F(Device, SeesManagedMemoryWhoeverWroteItLast) {
  for (const int count : {1, kLarge}) {
    const Buffer<int> values(Memory::managed, count, rank == 0 ? -9 : 1);
    if (rank == 0) {
      gpu().finish_all();
      std::fill_n(values.data(), count, 1);
    }
    MPI_Allreduce(MPI_IN_PLACE, values.data(), count, MPI_INT, MPI_SUM, comm);
    EXPECT_TRUE(same(std::vector(values.data(), values.data() + count), std::vector(count, size)));
  }
  EXPECT_ENGINE();
}

TEST_F(Device, ReachesAcrossTwoPiecesOfVirtualMemory) {
  SKIP_ON_LEVEL_ZERO();
  constexpr size_t kPiece = 2 * kMiB;
  char* base = gpu().map_two_pieces(use_own_gpu(), kPiece);

  for (const int count : {2, kLarge}) {
    char* start = base + kPiece - count / 2 * sizeof(int);
    std::vector<int> values(count, 1);
    gpu().write(start, values.data(), count * sizeof(int));
    MPI_Allreduce(MPI_IN_PLACE, start, count, MPI_INT, MPI_SUM, comm);
    gpu().read(values.data(), start, count * sizeof(int));
    EXPECT_TRUE(same(values, std::vector(count, size)));
  }
  EXPECT_ENGINE();
}

// The launcher gives each GPU 256 MiB.
using SmallGpu = MpiTest;

TEST_F(SmallGpu, GetsItsMemoryBackWhenTheProgramFreesIt) {
  constexpr int kBytes = 154 * kMiB;
  for (int round = 0; round < 2; ++round) {
    const RawBuffer buffer(Memory::device, kBytes);
    MPI_Bcast(buffer.address(), kBytes, MPI_BYTE, 0, comm);
    EXPECT_ENGINE();
  }
}

TEST_F(SmallGpu, IsServedWhenTheProgramHasTakenAllOfIt) {
  {
    RawBuffer everything(Memory::device, 256 * kMiB);
    std::vector<int> values(kLarge, 1);
    everything.write(0, values.data(), kLarge * sizeof(int));
    MPI_Allreduce(MPI_IN_PLACE, everything.address(), kLarge, MPI_INT, MPI_SUM, comm);
    EXPECT_THAT(last_route(), EndsWith("over pinned: no device scratch"));
    everything.read(0, values.data(), kLarge * sizeof(int));
    EXPECT_TRUE(same(values, std::vector(kLarge, size)));
  }
  // The driver is asked again within 64 calls.
  for (int call = 0; call <= 64; ++call) expect_sum(comm, Memory::device);
  EXPECT_ENGINE();
}

using Fault = MpiTest;

TEST_F(Fault, OnOneGpuIsAnErrorOnEveryRank) {
  arm();
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  constexpr int kCount = 1 << 20;
  // Never freed, since the driver refuses everything afterwards.
  static const auto* const values = new Buffer<int>(Memory::device, kCount);
  MPI_Allreduce(MPI_IN_PLACE, values->data(), kCount, MPI_INT, MPI_SUM, comm);
  if (rank == 1) fail_in_mid_call(false);
  for (int call = 0; call < 2; ++call) {
    EXPECT_EQ(MPI_Allreduce(MPI_IN_PLACE, values->data(), kCount, MPI_INT, MPI_SUM, comm),
              MPI_ERR_OTHER);
  }
  expect_sum(MPI_COMM_WORLD, Memory::host);
}

// Counts that fit an int, and bytes that do not. Only the ends and the marks are looked at.
using Huge = MpiTest;

TEST_F(Huge, AllreduceIsRightAroundThe2And4GiBMarks) {
  arm();
  const uint64_t held = emulated() ? counts().device_memory : 0;
  constexpr size_t kCount = 4 * convoy::kGiB / sizeof(double) + 1000;
  RawBuffer buffer(Memory::device, kCount * sizeof(double));
  const std::array<size_t, 4> starts = {0, kCount / 2 - 1000, kCount - 2000, kCount - 1000};
  const auto sample = [&](size_t start, int weight) {
    std::vector<double> values(1000);
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<double>((start + i) * weight);
    return values;
  };
  for (const size_t start : starts) buffer.write(start * 8, sample(start, rank + 1).data(), 8000);
  MPI_Allreduce(MPI_IN_PLACE, buffer.address(), kCount, MPI_DOUBLE, MPI_SUM, comm);
  EXPECT_ENGINE();
  for (const size_t start : starts) {
    std::vector<double> result(1000);
    buffer.read(start * 8, result.data(), 8000);
    EXPECT_TRUE(same(result, sample(start, size * (size + 1) / 2)));
  }
  if (emulated()) {
    EXPECT_EQ(counts().device_memory, held + kCount * sizeof(double));
  }
}

}  // namespace
}  // namespace test
