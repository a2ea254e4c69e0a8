// Calls whose data the program's stream is still at work on. They need the emulator.
#include <unistd.h>

#include <filesystem>

#include "tests/mpi/forms.h"

namespace test {
namespace {

using testing::Each;

class BusyStreams : public MpiTest {
 protected:
  BusyStreams() { use_own_gpu(); }

  // The emulator runs a stream's work only once someone waits for it.
  static void queue_fill(const Buffer<int>& values, int value, void* stream = nullptr) {
    using Fill = int (*)(void*, int, size_t, void*);
    require_success(
        DRIVER_FUNCTION(Fill, cuMemsetD32Async)(values.data(), value, values.count(), stream),
        "cuMemsetD32Async");
  }

  int next = (rank + 1) % size;
  int previous = (rank + size - 1) % size;
};

TEST_F(BusyStreams, AreAwaitedForManagedMemoryThatMpiGets) {
  constexpr int kInts = 100;
  const Buffer<int> values(Memory::managed, kInts, -1);
  MPI_Win window = MPI_WIN_NULL;
  int* exposed = nullptr;
  MPI_Win_allocate(kInts * sizeof(int), sizeof(int), MPI_INFO_NULL, comm,
                   static_cast<void*>(&exposed), &window);
  MPI_Win_fence(0, window);
  queue_fill(values, rank);
  MPI_Put(values.data(), kInts, MPI_INT, next, 0, kInts, MPI_INT, window);
  MPI_Win_fence(0, window);
  EXPECT_THAT(std::vector(exposed, exposed + kInts), Each(previous));
  MPI_Win_free(&window);

  std::vector<int> read(kInts);
  MPI_File file = MPI_FILE_NULL;
  const std::string path = std::filesystem::temp_directory_path() / text("convoy-test-", getpid());
  MPI_File_open(MPI_COMM_SELF, path.c_str(),
                MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  queue_fill(values, 5);
  MPI_File_write_at(file, 0, values.data(), kInts, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_read_at(file, 0, read.data(), kInts, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  EXPECT_THAT(read, Each(5));

  MPI_Aint position = 0;
  queue_fill(values, 0x01010101);
  MPI_Pack_external("external32", values.data(), kInts, MPI_INT, read.data(), kInts * sizeof(int),
                    &position);
  EXPECT_THAT(read, Each(0x01010101));
}

TEST_F(BusyStreams, OfAThreadFollowItToAnotherGpu) {
  auto* per_thread = reinterpret_cast<void*>(2);
  ASSERT_EQ(set_hint(comm, "convoy_stream", "0x2"), MPI_SUCCESS);
  use_gpu(use_own_gpu() + 1);
  for (const int ints : {8, kLarge}) {
    const Buffer<int> sent(Memory::device, ints, -1);
    const Buffer<int> received(Memory::device, ints, -1);
    gpu().finish_all();
    queue_fill(sent, rank, per_thread);
    MPI_Sendrecv(sent.data(), ints, MPI_INT, next, 0, received.data(), ints, MPI_INT, previous, 0,
                 comm, MPI_STATUS_IGNORE);
    EXPECT_THAT(received.get(), Each(previous));
    queue_fill(sent, 3, per_thread);
    MPI_Allreduce(sent.data(), received.data(), ints, MPI_INT, MPI_SUM, comm);
    EXPECT_THAT(received.get(), Each(3 * size));
  }
}

using StuckStreams = BusyStreams;

TEST_F(StuckStreams, EndEveryKindOfCallAtItsCommunicatorsTimeOut) {
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  ASSERT_EQ(set_hint(comm, "convoy_timeout", "1"), MPI_SUCCESS);
  // Never freed, since work that has timed out may yet run.
  void* values = gpu().allocate(Memory::device, kLarge * sizeof(int));
  void* other = gpu().allocate(Memory::device, kLarge * sizeof(int));
  gpu().finish_all();
  const LongKernel kernel;
  std::vector<int> host(8);
  int position = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  EXPECT_NE(MPI_Allreduce(values, other, 8, MPI_INT, MPI_SUM, comm), MPI_SUCCESS);
  if (rank == 0) {
    EXPECT_NE(MPI_Send(values, 8, MPI_INT, rank, 0, comm), MPI_SUCCESS);
    EXPECT_NE(MPI_Pack(values, 8, MPI_INT, other, 32, &position, comm), MPI_SUCCESS);
  } else {
    MPI_Irecv(values, 8, MPI_INT, rank, 0, comm, &request);
    MPI_Send(host.data(), 8, MPI_INT, rank, 0, comm);
    EXPECT_NE(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    EXPECT_NE(MPI_Sendrecv(values, kLarge, MPI_INT, rank, 1, other, kLarge, MPI_INT, rank, 1, comm,
                           MPI_STATUS_IGNORE),
              MPI_SUCCESS);
  }
}

}  // namespace
}  // namespace test
