#pragma once

#include <cstdint>

#include "gpu/kernels/parameters.h"

namespace convoy::gpu {

// One piece of contiguous host memory, at any alignment.
struct HostPiece {
  char* const* operands;  // the sources, then the destinations
  const Format* formats;
  Piece shape;
  Scaling scaling;
  // A bit for each destination whose writes should pass the caches by. They are aligned to 16.
  uint64_t streamed = 0;
};

using HostLoop = void (*)(const HostPiece&);

// loops.cc is compiled once for each instruction set. A table is indexed by Kernel.
extern const HostLoop kBaselineLoops[];
extern const HostLoop kAvx2Loops[];

}  // namespace convoy::gpu
