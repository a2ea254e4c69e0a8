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

// `call` takes 0 for the MPI underneath, and 1 for Convoy.
template <class Call>
void compare_ways(int rounds, const char* name, const Call& call) {
  constexpr int kCalls = 10000;
  std::array<std::vector<double>, 2> times;
  for (int turn = 0; turn < 2 * rounds; ++turn) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kCalls; ++i) call(turn % 2);
    const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
    times[turn % 2].push_back(taken.count() / kCalls);
  }
  for (std::vector<double>& side : times) std::sort(side.begin(), side.end());
  const double mpi = times[0][rounds / 2];
  const double convoy = times[1][rounds / 2];
  std::printf("%-21s %10.1f %10.1f %10.1f\n", name, mpi, convoy, convoy - mpi);
}

template <class Function>
std::array<Function*, 2> ways_to(const char* profiling_name, Function* served) {
  return {underneath<Function>(profiling_name), served};
}

template <class Function, class... Arguments>
void compare(int rounds, const char* profiling_name, Function* served, Arguments... arguments) {
  const auto ways = ways_to(profiling_name, served);
  compare_ways(rounds, profiling_name + 1, [&](int way) { ways[way](arguments...); });
}

// Of a message from the same rank, which the MPI underneath sends in both ways.
void compare_receive(int rounds, const char* name, int bytes) {
  const auto receive = ways_to("PMPI_Irecv", MPI_Irecv);
  auto* send = ways_to("PMPI_Send", MPI_Send)[0];
  const auto wait = ways_to("PMPI_Wait", MPI_Wait);
  std::vector<char> in(bytes);
  std::vector<char> out(bytes);
  compare_ways(rounds, name, [&](int way) {
    MPI_Request request = MPI_REQUEST_NULL;
    receive[way](out.data(), bytes, MPI_BYTE, 0, 0, MPI_COMM_SELF, &request);
    send(in.data(), bytes, MPI_BYTE, 0, 0, MPI_COMM_SELF);
    wait[way](&request, MPI_STATUS_IGNORE);
  });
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
  compare_receive(rounds, "Irecv and Wait, 8 B", 8);
  compare_receive(rounds, "Irecv and Wait, 4 KB", 4000);
}

}  // namespace convoy::bench
