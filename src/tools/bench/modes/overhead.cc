#include "tools/bench/modes/overhead.h"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <vector>

#include "tools/bench/setup/underneath.h"

namespace convoy::bench {
namespace {

template <class Function, class... Arguments>
void compare(int rounds, const char* profiling_name, Function* served, Arguments... arguments) {
  constexpr int kCalls = 10000;
  const std::array<Function*, 2> ways = {underneath<Function>(profiling_name), served};
  std::array<std::vector<double>, 2> times;
  for (int turn = 0; turn < 2 * rounds; ++turn) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < kCalls; ++call) ways[turn % 2](arguments...);
    const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
    times[turn % 2].push_back(taken.count() / kCalls);
  }
  for (std::vector<double>& side : times) std::sort(side.begin(), side.end());
  const double mpi = times[0][rounds / 2];
  const double convoy = times[1][rounds / 2];
  std::printf("%-21s %10.1f %10.1f %10.1f\n", profiling_name + 1, mpi, convoy, convoy - mpi);
}

}  // namespace

void print_overhead(int rounds) {
  std::printf("%-21s %10s %10s %10s\n", "call", "MPI ns", "Convoy ns", "added ns");
  double in = 1;
  double out = 0;
  const int one = 1;
  const int zero = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  compare(rounds, "PMPI_Send", MPI_Send, &in, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_SELF);
  compare(rounds, "PMPI_Recv", MPI_Recv, &out, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_SELF,
          MPI_STATUS_IGNORE);
  compare(rounds, "PMPI_Wait", MPI_Wait, &request, MPI_STATUS_IGNORE);
  compare(rounds, "PMPI_Barrier", MPI_Barrier, MPI_COMM_SELF);
  compare(rounds, "PMPI_Bcast", MPI_Bcast, &in, 1, MPI_DOUBLE, 0, MPI_COMM_SELF);
  compare(rounds, "PMPI_Allreduce", MPI_Allreduce, &in, &out, 1, MPI_DOUBLE, MPI_SUM,
          MPI_COMM_SELF);
  compare(rounds, "PMPI_Alltoallv", MPI_Alltoallv, &in, &one, &zero, MPI_DOUBLE, &out, &one, &zero,
          MPI_DOUBLE, MPI_COMM_SELF);
}

}  // namespace convoy::bench
