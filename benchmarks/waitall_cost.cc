// Times MPI_Waitall of many requests on GPU memory against as many calls of MPI_Wait, turn by turn,
// and many large messages against a tenth as many.
//   mpirun -n 2 convoy-run waitall-cost
#include <mpi.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#include "gpu/discovery/runtimes.h"

namespace convoy {
namespace {

constexpr int kRequests = 10000;
constexpr int kBytes = 16384;  // the least that takes the engine

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

// Only the waiting is timed.
void compare(int rank, const char* name, FunctionRef<void(int, MPI_Request*)> start) {
  constexpr int kRounds = 3;
  std::vector<MPI_Request> requests(kRequests);
  std::array<std::vector<double>, 2> seconds;
  std::vector<double> ratios;
  for (int turn = 0; turn < 2 * (1 + kRounds); ++turn) {
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < kRequests; ++i) start(i, &requests[i]);
    const double begin = MPI_Wtime();
    if (turn % 2 == 0) MPI_Waitall(kRequests, requests.data(), MPI_STATUSES_IGNORE);
    for (int i = 0; turn % 2 == 1 && i < kRequests; ++i) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    if (turn < 2) continue;
    seconds[turn % 2].push_back(MPI_Wtime() - begin);
    if (turn % 2 == 1) ratios.push_back(seconds[0].back() / seconds[1].back());
  }
  if (rank != 0) return;
  std::printf("%-16s %12.1f %12.1f %8.2f\n", name, 1e3 * median(seconds[0]),
              1e3 * median(seconds[1]), median(ratios));
}

// The posting is timed too.
void compare_growth(int rank, int size, char* memory) {
  constexpr int kLarge = 65536;
  const auto seconds_for = [&](int count) {
    std::vector<MPI_Request> requests(count);
    MPI_Barrier(MPI_COMM_WORLD);
    const double begin = MPI_Wtime();
    for (int i = 0; i < count; ++i) {
      char* buffer = memory + ptrdiff_t{i} * kLarge;
      i < count / 2
          ? MPI_Irecv(buffer, kLarge, MPI_BYTE, (rank + size - 1) % size, 0, MPI_COMM_WORLD,
                      &requests[i])
          : MPI_Isend(buffer, kLarge, MPI_BYTE, (rank + 1) % size, 0, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(count, requests.data(), MPI_STATUSES_IGNORE);
    return MPI_Wtime() - begin;
  };
  std::vector<double> ratios(3);
  for (double& ratio : ratios) ratio = seconds_for(kRequests) / seconds_for(kRequests / 10);
  if (rank == 0)
    std::printf("10,000 requests of 64 KiB take %.1f times as long as 1,000.\n", median(ratios));
}

void measure(int rank, int size) {
  const auto [device, no_gpu] = gpu::start_gpu(rank);
  if (device == nullptr) fail(no_gpu);
  const auto [memory, no_room] = device->allocate(uint64_t{kRequests} * 4 * kBytes);
  if (!memory) fail(no_room);
  char* first = memory->address();
  const auto buffer = [=](int i) { return first + ptrdiff_t{i} * kBytes; };
  MPI_Bcast(first, kBytes, MPI_BYTE, 0, MPI_COMM_WORLD);

  if (rank == 0)
    std::printf("%-16s %12s %12s %8s\n", "10,000 requests", "Waitall ms", "Wait ms", "ratio");
  compare(rank, "Iallreduce", [&](int i, MPI_Request* request) {
    MPI_Iallreduce(MPI_IN_PLACE, buffer(i), kBytes / 4, MPI_UNSIGNED, MPI_SUM, MPI_COMM_WORLD,
                   request);
  });
  compare(rank, "Irecv and Isend", [&](int i, MPI_Request* request) {
    if (i < kRequests / 2) {
      MPI_Irecv(buffer(i), 512, MPI_BYTE, (rank + size - 1) % size, 0, MPI_COMM_WORLD, request);
    } else {
      MPI_Isend(buffer(i), 512, MPI_BYTE, (rank + 1) % size, 0, MPI_COMM_WORLD, request);
    }
  });
  compare_growth(rank, size, first);
}

}  // namespace
}  // namespace convoy

int main() try {
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  convoy::measure(rank, size);
  MPI_Finalize();
} catch (const std::exception& error) {
  std::fprintf(stderr, "waitall-cost: %s\n", error.what());
  return 1;
}
