#pragma once

#include <vector>

#include "coll/problem.h"
#include "engine/call/options.h"
#include "engine/call/outcome.h"
#include "gpu/discovery/place.h"
#include "gpu/kernel.h"

namespace convoy::engine {

// One rank's part in a collective call.
struct Task {
  coll::Problem problem;  // the engine fills in what depends on the other ranks
  gpu::Kernel kernel = gpu::Kernel::copy_u8;
  gpu::Scaling scaling;
  std::vector<gpu::Operand> input;  // where each of the problem's blocks starts
  std::vector<gpu::Operand> output;
  gpu::Place place;
  uint64_t bytes = 0;          // the size of the call, as far as this rank knows it
  bool obligatory = false;     // MPI cannot have the call, whatever the vote shows
  bool is_persistent = false;  // so its engine gets no other task
  gpu::ProgramStream stream;   // none, once the call has waited for it
  bool strided = false;        // a reduction's input has a layout, on all ranks
  std::shared_ptr<const Options> options;
  Reason ccl_obstacle = Reason::none;  // if the options name a library
};

// Calls visit(operand, bytes) for each block that has data.
template <class Visit>
void each_block(const Task& task, const Visit& visit) {
  const auto of_side = [&](const auto& operands, const std::vector<uint64_t>& blocks) {
    for (size_t i = 0; i < blocks.size(); ++i) {
      if (blocks[i] > 0) visit(operands[i], blocks[i]);
    }
  };
  of_side(task.input, task.problem.input);
  of_side(task.output, task.problem.output);
}

// Whether a GPU can load its numbers.
inline bool is_aligned(const Task& task) {
  uintptr_t address_bits = 0;
  each_block(task, [&](const gpu::Operand& block, uint64_t) {
    address_bits |= reinterpret_cast<uintptr_t>(block.address);
  });
  return address_bits % traits(task.kernel).alignment == 0;
}

}  // namespace convoy::engine
