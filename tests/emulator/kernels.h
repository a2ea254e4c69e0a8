#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "tests/emulator/weak_memory.h"

namespace emulator {

// One of Convoy's kernels, compiled from its own source for the host.
struct Kernel {
  // Takes a block's turn, and returns whether it wants another.
  using Turn = std::function<bool()>;

  size_t parameter_bytes;
  bool waits;
  // Starts the current block. The parameter must outlast it.
  Turn (*start)(const void* parameter);
};

// Null if there is none of this name.
const Kernel* find_kernel(const std::string& name);
std::map<std::string, Kernel> example_kernels();

}  // namespace emulator
