// Asks MPI what a datatype is made of.
#pragma once

#include <mpi.h>

#include <memory>

#include "gpu/layout.h"

namespace convoy::mpi {

struct Measures {
  uint64_t size;
  int64_t extent;
  gpu::Span span;  // of the data itself
};

Measures measure(MPI_Datatype type);
int combiner_of(MPI_Datatype type);
bool is_predefined(int combiner);

std::shared_ptr<const gpu::Layout> flatten(MPI_Datatype type);

}  // namespace convoy::mpi
