// Programs whose reports tests/jobs reads.
#include <unistd.h>

#include <thread>

#include "tests/mpi/pulled.h"

namespace test {
namespace {

using Reported = Pulled;

// Each rank sends 2 MiB from its GPU, and 8 bytes that it never has to wait for.
TEST_F(Reported, Messages) {
  const Buffer<char> out(Memory::device, kMiB);
  const Buffer<char> in(Memory::device, 4 * kMiB);
  const Buffer<char> signal(Memory::device, kMiB);
  MPI_Request early = MPI_REQUEST_NULL;
  MPI_Irecv(signal.data(), signal.count(), MPI_CHAR, peer, 1, comm, &early);
  usleep(500000);
  std::vector<MPI_Request> requests(2);
  MPI_Irecv(in.data(), in.count(), MPI_CHAR, peer, 0, comm, requests.data());
  MPI_Isend(out.data(), out.count(), MPI_CHAR, peer, 0, comm, &requests[1]);
  complete(requests, Completion::wait_all);
  MPI_Sendrecv(out.data(), out.count(), MPI_CHAR, peer, 0, in.data(), in.count(), MPI_CHAR, peer, 0,
               comm, MPI_STATUS_IGNORE);
  MPI_Send(out.data(), 8, MPI_CHAR, peer, 1, comm);
  MPI_Barrier(comm);
  complete(early);
}

TEST_F(Reported, FromTheHost) {
  const Buffer<char> data(rank == 0 ? Memory::host : Memory::device, kMiB);
  rank == 0 ? MPI_Send(data.data(), data.count(), MPI_CHAR, 1, 0, comm)
            : MPI_Recv(data.data(), data.count(), MPI_CHAR, 0, 0, comm, MPI_STATUS_IGNORE);
}

// Any MPI can take managed memory, if it is told that it is aware.
TEST_F(Reported, ByAnAwareMpi) {
  const Buffer<char> data(Memory::managed, kMiB);
  gpu().finish_all();
  MPI_Request request = MPI_REQUEST_NULL;
  rank == 0 ? MPI_Isend(data.data(), data.count(), MPI_CHAR, 1, 0, comm, &request)
            : MPI_Irecv(data.data(), data.count(), MPI_CHAR, 0, 0, comm, &request);
  complete(request);
}

TEST_F(Reported, BehindAnInteriorKernel) {
  const Buffer<int> out(Memory::device, kInts);
  const Buffer<int> in(Memory::device, kInts);
  gpu().finish_all();
  LongKernel kernel;
  std::thread timer([&] {
    usleep(400000);
    kernel.end();
  });
  MPI_Sendrecv(out.data(), kInts, MPI_INT, peer, 0, in.data(), kInts, MPI_INT, peer, 0, comm,
               MPI_STATUS_IGNORE);
  timer.join();
}

}  // namespace
}  // namespace test
