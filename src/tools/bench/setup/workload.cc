#include "tools/bench/setup/workload.h"

#include <algorithm>
#include <cstring>

#include "base/numbers.h"

namespace convoy::bench {
namespace {

using C = coll::Collective;

// In elements. A prime, so that data in the wrong block or window differs from the right data.
constexpr uint64_t kPeriod = 4093;

// Gives `visit` the runs of a pattern that make up `bytes`, from byte `start` of the pattern on.
template <class Visit>
void each_run(const std::string& pattern, uint64_t start, uint64_t bytes, const Visit& visit) {
  for (uint64_t done = 0; done < bytes;) {
    const uint64_t from = (start + done) % pattern.size();
    const uint64_t length = std::min(pattern.size() - from, bytes - done);
    visit(done, pattern.data() + from, length);
    done += length;
  }
}

}  // namespace

uint64_t room_for(uint64_t bytes, int ranks) { return bytes + ranks * sizeof(double); }

Workload::Workload(const Case& asked, int rank, int ranks)
    : what_(asked), element_(element_of(asked.type)), rank_(rank), ranks_(ranks) {
  const C kind = family(asked.collective);
  const bool many_in = kind == C::reduce_scatter || kind == C::scatter || kind == C::alltoall;
  const bool many_out = kind == C::gather || kind == C::allgather || kind == C::alltoall;
  const int blocks = many_in || many_out ? ranks : 1;
  block_ = static_cast<int>(divide_up(asked.bytes, element_.bytes * blocks));
  what_.bytes = blocks * block_bytes();

  const bool from_root = kind == C::bcast || kind == C::scatter;
  const bool to_root = kind == C::reduce || kind == C::gather;
  const bool gets_nothing = rank == 0 ? kind == C::bcast || kind == C::exscan : to_root;
  input_blocks_ = from_root && rank != 0 ? 0 : many_in ? ranks : 1;
  output_blocks_ = gets_nothing ? 0 : many_out ? ranks : 1;

  if (traits(kind).reduces) {
    input_pattern_ = sum_of_ranks(rank, rank + 1);
    output_pattern_ = sum_of_ranks(0, kind == C::scan     ? rank + 1
                                      : kind == C::exscan ? rank
                                                          : ranks);
  } else {
    input_pattern_ = output_pattern_ = sum_of_ranks(0, 1);
  }
}

// Of whole numbers so small that sums are exact in any order. Where even ones would be too large,
// the ranks take turns to contribute to an element.
std::string Workload::sum_of_ranks(int first, int end) const {
  const uint64_t terms = traits(what_.collective).reduces ? ranks_ : 1;
  const uint64_t stride = divide_up(terms, element_.exact);
  const uint64_t largest = element_.exact / divide_up(terms, stride);
  std::string pattern(kPeriod * element_.bytes, '\0');
  for (uint64_t i = 0; i < kPeriod; ++i) {
    uint32_t sum = 0;
    for (int rank = first; rank < end; ++rank) {
      if ((rank + i) % stride == 0) sum += 1 + mix(mix(0, rank), i) % largest;
    }
    element_.store(sum, &pattern[i * element_.bytes]);
  }
  return pattern;
}

// The byte of the pattern with which a rank's input starts. In a reduction each rank has a pattern
// of its own. Otherwise they share one, and start at different places.
uint64_t Workload::phase(int rank, uint64_t call) const {
  constexpr uint64_t kStepPerRank = 1531;
  return (call + (traits(what_.collective).reduces ? 0 : rank * kStepPerRank)) * element_.bytes;
}

void Workload::fill(char* input, uint64_t call) const {
  each_run(input_pattern_, phase(rank_, call), input_bytes(),
           [&](uint64_t at, const char* run, uint64_t n) { std::memcpy(input + at, run, n); });
}

bool Workload::is_right(const char* output, uint64_t call) const {
  const C kind = family(what_.collective);
  const bool own_part = kind == C::reduce_scatter || kind == C::scatter || kind == C::alltoall;
  bool right = true;
  for (int source = 0; source < output_blocks_; ++source) {
    const char* block = output + source * block_bytes();
    each_run(output_pattern_, phase(source, call) + (own_part ? rank_ * block_bytes() : 0),
             block_bytes(), [&](uint64_t at, const char* run, uint64_t n) {
               right &= std::memcmp(block + at, run, n) == 0;
             });
  }
  return right;
}

}  // namespace convoy::bench
