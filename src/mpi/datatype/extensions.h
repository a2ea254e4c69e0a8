#pragma once

#include <atomic>
#include <optional>

#include "gpu/kernel.h"
#include "mpi/pmpi/function.h"

namespace convoy::mpi {

// The datatypes and the op that include/convoy.h adds to MPI. They are made when the program first
// asks for one.
class Extensions {
 public:
  static uintptr_t handle_of(shim::Extra which);
  static std::optional<gpu::Type> half_of(MPI_Datatype type);

  static bool is_average(MPI_Op op) {
    return op == average_.load(std::memory_order_relaxed) && op != MPI_Op{};
  }

 private:
  static std::atomic<MPI_Op> average_;
};

}  // namespace convoy::mpi
