#pragma once

#include <mpi.h>

#include "tools/bench/setup/case.h"

namespace convoy::bench {

struct Element {
  size_t bytes;
  MPI_Datatype handle;
  uint32_t exact;  // every whole number up to this one can be held
  void (*store)(uint32_t value, char* place);
};

// Only after MPI_Init.
Element element_of(Type type);

}  // namespace convoy::bench
