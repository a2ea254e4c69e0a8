// What real GPUs demand: ordering against streams, kinds of memory, contexts.
#include "tests/mpi/trial.h"

namespace test {
namespace {

using Device = MpiTest;

CUdeviceptr pointer(const void* address) { return reinterpret_cast<CUdeviceptr>(address); }

TEST_F(Device, WaitsForWorkOnTheDefaultStream) {
  for (const int count : {1, kLarge}) {
    const Buffer<int> written(Memory::device, count, rank + 1);
    const Buffer<int> stale(Memory::device, count, -1);
    const Buffer<int> input(Memory::device, count);
    const Buffer<int> output(Memory::device, count);
    const RawBuffer ballast(Memory::device, 32 * kMiB);
    CU(cuCtxSynchronize);
    CU(cuMemcpyDtoD, pointer(ballast.address()), pointer(ballast.address()) + 16 * kMiB, 16 * kMiB);
    CU(cuMemcpyDtoD, pointer(input.data()), pointer(written.data()), count * sizeof(int));
    // This one would land on the result.
    CU(cuMemcpyDtoD, pointer(output.data()), pointer(stale.data()), count * sizeof(int));
    MPI_Allreduce(input.data(), output.data(), count, MPI_INT, MPI_SUM, comm);
    EXPECT_TRUE(same(output.get(), std::vector(count, size * (size + 1) / 2)));
  }
  EXPECT_ENGINE();
}

TEST_F(Device, HasTheResultReadyForEveryStream) {
  for (const int count : {1, static_cast<int>(2 * kMiB)}) {
    const Buffer<int> values(Memory::device, count, rank + 1);
    const Buffer<int> seen(Memory::pinned, count);
    CUstream stream = nullptr;
    CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    MPI_Allreduce(MPI_IN_PLACE, values.data(), count, MPI_INT, MPI_SUM, comm);
    CU(cuMemcpyAsync, pointer(seen.data()), pointer(values.data()), count * sizeof(int), stream);
    CU(cuStreamSynchronize, stream);
    CU(cuStreamDestroy, stream);
    EXPECT_TRUE(same(seen.get(), std::vector(count, size * (size + 1) / 2)));
  }
  EXPECT_ENGINE();
}

TEST_F(Device, LeavesTheThreadsContextAsItWas) {
  for (const int count : {1, kLarge}) {
    const Buffer<int> values(Memory::device, count, 1);
    CUcontext own = nullptr;
    CUcontext after = nullptr;
    CU(cuCtxPopCurrent, &own);
    MPI_Allreduce(MPI_IN_PLACE, values.data(), count, MPI_INT, MPI_SUM, comm);
    CU(cuCtxGetCurrent, &after);
    EXPECT_EQ(after, nullptr);
    CU(cuCtxPushCurrent, own);
    EXPECT_TRUE(same(values.get(), std::vector(count, size)));
  }
  EXPECT_ENGINE();
}

TEST_F(Device, FollowsBuffersFromOneGpuToAnother) {
  int gpus = 0;
  use_own_gpu();
  CU(cuDeviceGetCount, &gpus);
  for (const int shift : {0, 1, 0}) {
    use_gpu((rank + shift) % gpus);
    arm();
  }
}

TEST_F(Device, MixesPoolAndOrdinaryMemory) {
  expect_sum(comm, rank == 0 ? Memory::pool : Memory::device, static_cast<int>(4 * kMiB));
  EXPECT_ENGINE();
  CU(cuCtxSynchronize);
}

TEST_F(Device, SeesManagedMemoryWhoeverWroteItLast) {
  for (const int count : {1, kLarge}) {
    const Buffer<int> values(Memory::managed, count, rank == 0 ? -9 : 1);
    if (rank == 0) {
      CU(cuCtxSynchronize);
      std::fill_n(values.data(), count, 1);
    }
    MPI_Allreduce(MPI_IN_PLACE, values.data(), count, MPI_INT, MPI_SUM, comm);
    EXPECT_TRUE(same(std::vector(values.data(), values.data() + count), std::vector(count, size)));
  }
  EXPECT_ENGINE();
}

TEST_F(Device, ReachesAcrossTwoPiecesOfVirtualMemory) {
  constexpr size_t kPiece = 2 * kMiB;
  const Buffer<int> probe(Memory::device, 1);
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  void* ordinal = &properties.location.id;
  CU(cuPointerGetAttributes, 1, &attribute, &ordinal, pointer(probe.data()));
  CUdeviceptr base = 0;
  CU(cuMemAddressReserve, &base, 2 * kPiece, 0, 0, 0);
  for (const CUdeviceptr piece : {base, base + kPiece}) {
    CUmemGenericAllocationHandle handle = 0;
    CU(cuMemCreate, &handle, kPiece, &properties, 0);
    CU(cuMemMap, piece, kPiece, 0, handle, 0);
  }
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CU(cuMemSetAccess, base, 2 * kPiece, &access, 1);

  for (const int count : {2, kLarge}) {
    const CUdeviceptr start = base + kPiece - count / 2 * sizeof(int);
    std::vector<int> values(count, 1);
    CU(cuMemcpyHtoD, start, values.data(), count * sizeof(int));
    MPI_Allreduce(MPI_IN_PLACE, reinterpret_cast<void*>(start), count, MPI_INT, MPI_SUM, comm);
    CU(cuMemcpyDtoH, values.data(), start, count * sizeof(int));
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
  RawBuffer everything(Memory::device, 256 * kMiB);
  std::vector<int> values(kLarge, 1);
  everything.write(0, values.data(), kLarge * sizeof(int));
  MPI_Allreduce(MPI_IN_PLACE, everything.address(), kLarge, MPI_INT, MPI_SUM, comm);
  EXPECT_THAT(last_route(), EndsWith("over pinned: no device scratch"));
  everything.read(0, values.data(), kLarge * sizeof(int));
  EXPECT_TRUE(same(values, std::vector(kLarge, size)));
}

using Fault = MpiTest;

TEST_F(Fault, OnOneGpuIsAnErrorOnEveryRank) {
  arm();
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  constexpr int kCount = 1 << 20;
  // Never freed, since the driver refuses everything afterwards.
  static const auto* const values = new Buffer<int>(Memory::device, kCount);
  if (rank == 1) {
    reinterpret_cast<decltype(&emulator_fault_after)>(driver_symbol("emulator_fault_after"))(1);
  }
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
