#pragma once

#include <mpi.h>

#include <optional>

#include "gpu/kernel.h"

namespace convoy::mpi {

// A predefined datatype as reductions see it.
struct Element {
  // MPI's groups of types, which decide the ops that are allowed.
  enum class Group : uint8_t { c_integer, integer, real, complex, boolean, logical, byte, pair };

  Group group;
  gpu::Type type;
};

// Nothing for a type that no kernel handles, such as long double, or a derived one.
std::optional<Element> element_of(MPI_Datatype type, int combiner, int64_t size);

// Nothing for a user's op.
std::optional<gpu::Op> op_of(MPI_Op op);

// Nothing if MPI does not define the pair.
std::optional<gpu::Kernel> kernel_for(gpu::Op op, const Element& element);

}  // namespace convoy::mpi
