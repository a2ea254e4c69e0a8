// The kernels of examples/cg.cc, compiled for the host. Their threads do not depend on each other.
#include <cstring>

#include "gpu/kernels/parameters.h"
#include "tests/emulator/kernels.h"

namespace emulator {
namespace {

struct {
  unsigned x;
} threadIdx;  // NOLINT(readability-identifier-naming): CUDA's name

}  // namespace
}  // namespace emulator

using emulator::threadIdx;
#define __global__                 // NOLINT(bugprone-reserved-identifier)
#include "examples/cg_kernels.cu"  // NOLINT(bugprone-suspicious-include)
#undef __global__

namespace emulator {
namespace {

template <void (*body)(Solver)>
Kernel::Turn run_example(const void* parameter) {
  // The host must follow each device address to where the bytes are.
  std::array<uintptr_t, sizeof(Solver) / sizeof(uintptr_t)> words{};
  std::memcpy(words.data(), parameter, sizeof words);
  for (uintptr_t& word : words) {
    if (const Allocation* allocation = find_allocation(word))
      word += reinterpret_cast<uintptr_t>(allocation->contents) - allocation->address;
  }
  Solver solver{};
  std::memcpy(&solver, words.data(), sizeof solver);
  for (threadIdx.x = 0; threadIdx.x < convoy::gpu::kThreadsPerBlock; ++threadIdx.x) body(solver);
  return [] { return false; };
}

}  // namespace

std::map<std::string, Kernel> example_kernels() {
  return {{"apply", {sizeof(Solver), false, run_example<apply>}},
          {"add_terms", {sizeof(Solver), false, run_example<add_terms>}},
          {"descend", {sizeof(Solver), false, run_example<descend>}},
          {"turn", {sizeof(Solver), false, run_example<turn>}}};
}

}  // namespace emulator
