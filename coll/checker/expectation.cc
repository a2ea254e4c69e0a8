#include "coll/checker/expectation.h"

#include <numeric>

namespace convoy::coll {
namespace {

uint64_t bytes_before(const std::vector<uint64_t>& blocks, size_t index) {
  return std::accumulate(blocks.data(), blocks.data() + index, uint64_t{0});
}

std::vector<uint64_t> one_after_another(const std::vector<uint64_t>& blocks, uint64_t start) {
  std::vector<uint64_t> addresses(blocks.size());
  std::exclusive_scan(blocks.begin(), blocks.end(), addresses.begin(), start);
  return addresses;
}

}  // namespace

Placement place_blocks(const Problem& problem) {
  uint64_t input_start = bytes_before(problem.output, problem.output.size());
  if (problem.in_place) {
    const bool own_block = family(problem.collective) == Collective::allgather;
    input_start = own_block ? bytes_before(problem.output, problem.rank) : 0;
  }
  return {one_after_another(problem.input, input_start), one_after_another(problem.output, 0)};
}

std::optional<Expectation> expect(const std::vector<Problem>& problems, int rank, int block) {
  const Problem& problem = problems[rank];
  const int root = problem.root;
  switch (family(problem.collective)) {
    case Collective::bcast:
      return Expectation{root, root + 1, 0};
    case Collective::reduce_scatter:
      return Expectation{0, problem.ranks, bytes_before(problem.input, rank)};
    case Collective::scan:
      return Expectation{0, rank + 1, 0};
    case Collective::exscan:
      return Expectation{0, rank, 0};
    case Collective::gather:
      if (problem.in_place && block == root) return std::nullopt;
      return Expectation{block, block + 1, 0};
    case Collective::scatter:
      return Expectation{root, root + 1, bytes_before(problems[root].input, rank)};
    case Collective::allgather:
      return Expectation{block, block + 1, 0};
    case Collective::alltoall:
      return Expectation{block, block + 1, bytes_before(problems[block].input, rank)};
    default:
      return Expectation{0, problem.ranks, 0};
  }
}

}  // namespace convoy::coll
