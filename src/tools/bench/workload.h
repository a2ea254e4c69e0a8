#pragma once

#include <mpi.h>

#include <vector>

#include "coll/collective.h"

namespace convoy::bench {

enum class Through : uint8_t { convoy, mpi };

// One collective on floats over MPI_COMM_WORLD, with equal blocks and root 0.
class Workload {
 public:
  // `bytes` is rounded up to whole floats in every block.
  Workload(coll::Collective collective, uint64_t bytes);

  uint64_t bytes() const { return std::max(input_floats_, output_floats_) * sizeof(float); }
  // What this rank's buffers hold.
  size_t input_floats() const { return sends_ ? input_floats_ : 0; }
  size_t output_floats() const { return receives_ ? output_floats_ : 0; }

  // The input differs from turn to turn, so that no stale result passes.
  void fill(float* input, int turn) const;
  void call(Through way, float* input, float* output) const;
  bool is_right(const float* output, int turn) const;

 private:
  float expected(size_t index, int turn) const;

  coll::Collective collective_;
  int rank_ = 0;
  int ranks_ = 0;
  int block_ = 0;
  size_t input_floats_ = 0;
  size_t output_floats_ = 0;
  bool sends_ = true;
  bool receives_ = true;
  std::vector<int> counts_;
  std::vector<int> places_;
  std::vector<int> byte_places_;
  std::vector<MPI_Datatype> types_;
};

}  // namespace convoy::bench
