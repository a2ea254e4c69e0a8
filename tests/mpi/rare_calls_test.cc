// Partitioned calls, external packing, attached buffers, and the kinds of memory in an info.
#include "tests/mpi/window.h"

namespace test {
namespace {

using testing::Each;
using testing::ElementsAre;

using Partitioned = MpiTest;

TEST_F(Partitioned, CallsMoveEachPartitionWhenItIsReady) {
  if (!mpi_has("MPI_Psend_init")) return;
  // Open MPI gets gaps wrong.
  const int step = mpi_is_open_mpi() ? 1 : 2;
  constexpr int kPartitions = 4;
  MPI_Datatype spaced = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(MPI_INT, 0, step * MPI_Aint{sizeof(int)}, &spaced);
  MPI_Type_commit(&spaced);
  Buffer<int> sent(Memory::device, kPartitions);
  Buffer<int> received(Memory::device, 2 * kPartitions, -1);
  std::vector<MPI_Request> requests(2);
  const MPI_Info none = MPI_INFO_NULL;
  call_by_name("MPI_Psend_init", sent.data(), kPartitions, MPI_Count{1}, MPI_Datatype{MPI_INT},
               (rank + 1) % size, 0, comm, none, requests.data());
  call_by_name("MPI_Precv_init", received.data(), kPartitions, MPI_Count{1}, spaced,
               (rank + size - 1) % size, 0, comm, none, &requests[1]);
  MPI_Type_free(&spaced);
  for (const int turn : {10, 20}) {
    MPI_Startall(2, requests.data());
    const auto write = [&](int partition) {
      const int value = turn + partition;
      sent.write(partition * sizeof(int), &value, sizeof value);
    };
    write(3);
    call_by_name("MPI_Pready", 3, requests[0]);
    for (const int partition : {1, 2}) write(partition);
    call_by_name("MPI_Pready_range", 1, 2, requests[0]);
    write(0);
    const int first = 0;
    call_by_name("MPI_Pready_list", 1, &first, requests[0]);
    for (int flag = 0; flag == 0;) call_by_name("MPI_Parrived", requests[1], 1, &flag);
    EXPECT_EQ(received.get()[step], turn + 1);
    // The program may use it from now on.
    received.write(step * sizeof(int), &size, sizeof size);
    gpu().finish_default_stream();
    for (MPI_Request& request : requests)
      complete(request, turn == 10 ? Completion::wait : Completion::test);
    EXPECT_EQ(last_route(), "stage: the MPI is not GPU-aware");
    std::vector expected(received.count(), -1);
    for (int i = 0, at = 0; i < kPartitions; ++i, at += step)
      expected[at] = i == 1 ? size : turn + i;
    EXPECT_EQ(received.get(), expected);
  }
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}

using ExternalPacking = MpiTest;

TEST_F(ExternalPacking, TakesEitherBufferFromEitherMemory) {
  MPI_Datatype ends = MPI_DATATYPE_NULL;
  MPI_Type_vector(2, 1, 2, MPI_INT16_T, &ends);
  MPI_Type_commit(&ends);
  for (const auto& [of_data, of_bytes] : {std::pair(Memory::device, Memory::device),
                                          {Memory::device, Memory::host},
                                          {Memory::host, Memory::device}}) {
    const Buffer<int16_t> data(of_data, {0x0102, -1, 0x0304});
    const Buffer<int16_t> back(of_data, 3, 7);
    const Buffer<char> packed(of_bytes, 7, 9);
    MPI_Aint position = 2;
    MPI_Pack_external("external32", data.data(), 1, ends, packed.data(), 7, &position);
    EXPECT_EQ(position, 6);
    EXPECT_THAT(packed.get(), ElementsAre(9, 9, 1, 2, 3, 4, 9));
    MPI_Count wide_position = 2;
    call_by_name("MPI_Unpack_external_c", "external32", packed.data(), MPI_Count{7}, &wide_position,
                 back.data(), MPI_Count{1}, ends);
    EXPECT_EQ(wide_position, 6);
    EXPECT_THAT(back.get(), ElementsAre(0x0102, 7, 0x0304));
  }
  MPI_Type_free(&ends);
}

using AttachedBuffers = MpiTest;

TEST_F(AttachedBuffers, MayBeInDeviceMemory) {
  const Buffer<int> attached(Memory::device, 2 * kLarge);
  const Buffer<int> values(Memory::device, kLarge, rank);
  const int bytes = 2 * kLarge * sizeof(int);
  const int previous = (rank + size - 1) % size;
  MPI_Buffer_attach(attached.data(), bytes);
  MPI_Bsend(values.data(), kLarge, MPI_INT, (rank + 1) % size, 0, comm);
  MPI_Recv(values.data(), kLarge, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE);
  EXPECT_THAT(values.get(), Each(previous));
  void* detached = nullptr;
  MPI_Count detached_bytes = INT64_MAX;
  call_by_name("MPI_Buffer_detach_c", &detached, &detached_bytes);
  EXPECT_EQ(detached, attached.data());
  EXPECT_EQ(detached_bytes, bytes);
}

class KindsInInfos : public MpiTest {
 protected:
  template <class Handle>
  static std::string value_of(const char* key, int (*get_info)(Handle, MPI_Info*), Handle handle) {
    MPI_Info info = MPI_INFO_NULL;
    get_info(handle, &info);
    std::array<char, 256> value{};
    int found = 0;
    MPI_Info_get(info, key, value.size() - 1, value.data(), &found);
    MPI_Info_free(&info);
    return value.data();
  }
};

TEST_F(KindsInInfos, ListThoseThatConvoyServes) {
  const Buffer<int> exposed(Memory::device, 1);
  const Window window(Window::Flavor::created, exposed, comm);
  MPI_File file = MPI_FILE_NULL;
  MPI_File_open(MPI_COMM_SELF, "/dev/null", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
  const char* key = "mpi_memory_alloc_kinds";
  for (const std::string& kinds :
       {value_of(key, MPI_Comm_get_info, comm), value_of(key, MPI_Win_get_info, window.handle),
        value_of(key, MPI_File_get_info, file)}) {
    if (env_number("TEST_ANSWER", 1) == 0) {
      EXPECT_THAT(kinds, testing::Not(HasSubstr("cuda")));
    } else {
      EXPECT_THAT(kinds, testing::AllOf(HasSubstr("mpi"), HasSubstr("system"), HasSubstr(",cuda")));
    }
  }
  MPI_File_close(&file);
}

TEST_F(KindsInInfos, ThatAreTheHostsSpareTheLookUps) {
  use_own_gpu();
  // Far beyond the heap, so that only the driver could tell.
  std::vector<int> values(16 * kMiB, 1);
  const auto driver_calls = [&] {
    const uint64_t before = counts().calls;
    MPI_Allreduce(MPI_IN_PLACE, values.data(), 1, MPI_INT, MPI_MAX, comm);
    MPI_Allreduce(MPI_IN_PLACE, values.data(), kLarge, MPI_INT, MPI_MAX, comm);
    MPI_Sendrecv(values.data(), 1, MPI_INT, rank, 0, &values[1], 1, MPI_INT, rank, 0, comm,
                 MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(values.data(), 1, MPI_INT, rank, 0, rank, 0, comm, MPI_STATUS_IGNORE);
    return counts().calls - before;
  };
  const char* key = "mpi_assert_memory_alloc_kinds";
  EXPECT_GT(driver_calls(), 0);
  set_hint(comm, key, "system, mpi:alloc_mem,cuda:host");
  EXPECT_EQ(driver_calls(), 0);
  EXPECT_EQ(value_of(key, MPI_Comm_get_info, comm), "system, mpi:alloc_mem,cuda:host");

  // The assertion is about this rank alone.
  set_hint(comm, key, rank == 0 ? "system" : "system,cuda");
  expect_sum(comm, rank == 0 ? Memory::host : Memory::device);
  const Buffer<int> moved(rank == 0 ? Memory::host : Memory::device, kLarge, rank);
  if (rank == 1) MPI_Send(moved.data(), kLarge, MPI_INT, 0, 0, comm);
  if (rank == 0) MPI_Recv(moved.data(), kLarge, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);
  EXPECT_THAT(moved.get(), Each(std::max(rank, 1)));
}

}  // namespace
}  // namespace test
