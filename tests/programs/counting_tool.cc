// A PMPI tool that says how many allreduces it saw.
#include <mpi.h>

#include <cstdio>

namespace {

int allreduces = 0;

}  // namespace

#pragma GCC visibility push(default)

int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  ++allreduces;
  return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

int MPI_Finalize() {
  std::printf("the tool saw %d allreduces\n", allreduces);
  return PMPI_Finalize();
}
