// Just enough of an MPI for the shim to bind to. TEST_ABI is the version of the standard ABI that
// it claims.
#include <cstdio>
#include <cstdlib>

#pragma GCC visibility push(default)
extern "C" {

int ompi_mpi_comm_world = 0;

int PMPI_Abi_get_version(int* major, int* minor) {
  *major = std::atoi(std::getenv("TEST_ABI"));
  *minor = 0;
  return 0;
}
int PMPI_Init(int* /*argc*/, char*** /*argv*/) { return 0; }
int PMPI_Comm_rank(long /*comm*/, int* rank) { return *rank = 0; }
int PMPI_Barrier(long comm) { return static_cast<int>(comm >> 40U); }
int MPI_Barrier(long comm) __attribute__((alias("PMPI_Barrier")));
}
#pragma GCC visibility pop
