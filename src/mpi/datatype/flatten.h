// Asks MPI what a datatype is made of.
#pragma once

#include <mpi.h>

#include <array>
#include <memory>

#include "gpu/memory/layout.h"

namespace convoy::mpi {

struct Measures {
  uint64_t size;
  int64_t extent;
  gpu::Span span;  // of the data itself
};

// How many of each basic type there are, in no order.
struct Signature {
  uint64_t sum = 0;
  bool vague = false;           // it has bytes, packed data or pairs, which may stand for others
  std::array<char, 40> name{};  // of the basic type, or "several types"
  uint64_t grain = 0;           // the size of every basic type, or UINT64_MAX if they differ

  Signature times(uint64_t count) const { return {sum * count, vague, name, grain}; }
  bool matches(const Signature& other) const { return vague || other.vague || sum == other.sum; }
};

Signature signature_of(MPI_Datatype type);
// The one predefined type that it is made of, or null.
MPI_Datatype basic_type_of(MPI_Datatype type);
Measures measure(MPI_Datatype type);
int combiner_of(MPI_Datatype type);
bool is_predefined(int combiner);

std::shared_ptr<const gpu::Layout> flatten(MPI_Datatype type);

}  // namespace convoy::mpi
