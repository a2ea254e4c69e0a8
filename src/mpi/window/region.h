#pragma once

#include <cstdint>

#include "gpu/memory/layout.h"

namespace convoy::mpi {

// Memory that a rank has in a window. It travels as plain bytes.
struct Region {
  int64_t end() const { return begin + bytes; }
  bool holds(const gpu::Span& span) const { return begin <= span.begin && span.end <= end(); }

  int64_t begin = 0;  // an address of that rank's
  int64_t bytes = 0;
  int64_t unit = 1;    // of displacements
  int64_t shadow = 0;  // the address that MPI has in its place, if it has a Shadow
  bool is_on_device = false;
};

}  // namespace convoy::mpi
