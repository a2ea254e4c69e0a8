#include "tools/bench/setup/edges.h"

#include <mpi.h>

#include <algorithm>
#include <array>

namespace convoy::bench {

Edges Edges::of_box(int side, int rank, int ranks) {
  constexpr int kDirections = 27;
  std::array<int, 3> grid{};
  MPI_Dims_create(ranks, grid.size(), grid.data());
  Edges edges(rank, true);
  for (int direction = 0; direction < kDirections; ++direction) {
    if (direction == kDirections / 2) continue;
    int peer = 0;
    int stride = 1;
    int steps = direction;
    uint64_t cells = 1;
    for (const int length : grid) {
      const int step = steps % 3 - 1;
      peer += (rank / stride % length + step + length) % length * stride;
      cells *= step == 0 ? side : 1;
      stride *= length;
      steps /= 3;
    }
    edges.add(peer, cells * sizeof(double));
  }
  return edges;
}

char Edges::mark(int sender, int edge, uint64_t call) const {
  return static_cast<char>(call * 131 + (sender * count() + (tells_edges_apart_ ? edge : 0)));
}

void Edges::fill(char* input, uint64_t call) const {
  for (int i = 0; i < count(); ++i)
    std::fill_n(input + edges_[i].offset, edges_[i].bytes, mark(rank_, i, call));
}

bool Edges::is_right(const char* output, uint64_t call) const {
  for (int i = 0; i < count(); ++i) {
    const auto& [peer, offset, bytes] = edges_[i];
    if (peer == MPI_PROC_NULL) continue;
    const char* block = output + offset;
    if (static_cast<uint64_t>(std::count(block, block + bytes, mark(peer, opposite(i), call))) !=
        bytes)
      return false;
  }
  return true;
}

}  // namespace convoy::bench
