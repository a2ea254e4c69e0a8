#pragma once

#include <optional>

#include "tests/emulator/kernels.h"

namespace emulator {

// The blocks of one launch, which take turns in a random order, by a clock of their own.
class Grid {
 public:
  Grid(const Kernel& kernel, const Context& context, unsigned blocks, const void* parameter);

  // Gives each resident block a turn, and returns whether all have ended. A bad access leaves a
  // sticky fault.
  bool advance();
  // Stores that no fence has covered land only now.
  void retire();

 private:
  struct Block {
    unsigned number;
    std::optional<BlockMemory> memory{};
    Kernel::Turn turn{};
  };

  bool take_turn(Block& block);
  bool has_the_gpu(bool wanted);

  const Kernel& kernel_;
  const Context& context_;
  std::vector<uint64_t> parameter_;
  std::vector<Block> blocks_;
  std::vector<Block*> left_;
  uint64_t now_ = 0;  // in nanoseconds
};

// Nobody asks the driver after a kernel that waits, so a thread runs that, and what comes before.
void run_unasked(const Mark& launch);
// For a reset.
void forget_unasked(const Context& context);

}  // namespace emulator
