#pragma once

#include <cstddef>
#include <string>

namespace emulator {

struct Context;

struct Grid {
  unsigned items;
  unsigned blocks;
  unsigned threads;
};

// One of Convoy's kernels, compiled from its own source for the host.
struct Kernel {
  size_t parameter_bytes;
  void (*thread)(const void* parameter);

  // Checks and counts every access. A bad one leaves a sticky fault.
  void run(const Context& context, const Grid& grid, const void* parameter) const;
};

// Null if there is none of this name.
const Kernel* find_kernel(const std::string& name);

}  // namespace emulator
