#pragma once

#include <cstdint>

namespace convoy::gpu {

// One piece of contiguous host memory, at any alignment.
struct HostPiece {
  char* const* operands;  // the sources, then the destinations
  unsigned sources;
  unsigned destinations;
  uint64_t bytes;
};

using HostLoop = void (*)(const HostPiece&);

// loops.cc is compiled once for each instruction set. A table is indexed by Kernel.
extern const HostLoop kBaselineLoops[];
extern const HostLoop kAvx2Loops[];

}  // namespace convoy::gpu
