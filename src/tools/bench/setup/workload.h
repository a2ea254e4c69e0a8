#pragma once

#include <string>

#include "tools/bench/setup/element.h"
#include "tools/bench/setup/payload.h"

namespace convoy::bench {

// One rank's data in a collective with equal blocks, root 0 and MPI_SUM. The data repeats a short
// pattern, so that writing and checking it run at the speed of memcpy and memcmp.
class Workload final : public Payload {
 public:
  // The size is rounded up to whole elements in every block.
  Workload(const Case& asked, int rank, int ranks);

  const Case& what() const { return what_; }
  const Element& element() const { return element_; }
  int rank() const { return rank_; }
  int ranks() const { return ranks_; }
  // The count that MPI takes.
  int block() const { return block_; }
  uint64_t block_bytes() const { return block_ * element_.bytes; }

  uint64_t input_bytes() const override { return input_blocks_ * block_bytes(); }
  uint64_t output_bytes() const override { return output_blocks_ * block_bytes(); }
  void fill(char* input, uint64_t call) const override;
  bool is_right(const char* output, uint64_t call) const override;

 private:
  std::string sum_of_ranks(int first, int end) const;
  uint64_t phase(int rank, uint64_t call) const;

  Case what_;
  Element element_;
  int rank_;
  int ranks_;
  int block_ = 0;
  int input_blocks_ = 0;
  int output_blocks_ = 0;
  std::string input_pattern_;
  std::string output_pattern_;
};

// The most that the rounding can make of `bytes`.
uint64_t room_for(uint64_t bytes, int ranks);

}  // namespace convoy::bench
