#pragma once

#include <vector>

#include "tools/bench/setup/payload.h"

namespace convoy::bench {

// One rank's data in an exchange with neighbours. Each edge has a block to send and one to receive,
// at the same place in the two buffers. The last edge is the opposite of the first, and so on: what
// a rank sends along an edge arrives on its peer's opposite one.
class Edges final : public Payload {
 public:
  struct Edge {
    int peer;  // or MPI_PROC_NULL
    uint64_t offset;
    uint64_t bytes;
  };

  // Unless `tells_edges_apart`, all blocks of a rank hold the same.
  Edges(int rank, bool tells_edges_apart) : rank_(rank), tells_edges_apart_(tells_edges_apart) {}
  // The 6 faces, 12 edges and 8 corners of a box of doubles, in a periodic grid of all ranks.
  static Edges of_box(int side, int rank, int ranks);

  void add(int peer, uint64_t bytes) { edges_.push_back({peer, input_bytes(), bytes}); }
  int count() const { return static_cast<int>(edges_.size()); }
  const Edge& operator[](int edge) const { return edges_[edge]; }
  int opposite(int edge) const { return count() - 1 - edge; }

  uint64_t input_bytes() const override {
    return edges_.empty() ? 0 : edges_.back().offset + edges_.back().bytes;
  }
  uint64_t output_bytes() const override { return input_bytes(); }
  void fill(char* input, uint64_t call) const override;
  bool is_right(const char* output, uint64_t call) const override;

 private:
  char mark(int sender, int edge, uint64_t call) const;

  int rank_;
  bool tells_edges_apart_;
  std::vector<Edge> edges_;
};

}  // namespace convoy::bench
