// What include/convoy.h adds to MPI.
#pragma once

#include <mpi.h>

#include <atomic>

namespace convoy::mpi::extensions {

// Each is zero until the program first asks for it.
inline std::atomic<MPI_Datatype> float16{};
inline std::atomic<MPI_Datatype> bfloat16{};
inline std::atomic<MPI_Op> average{};

}  // namespace convoy::mpi::extensions

namespace convoy::mpi {
inline bool is_average(MPI_Op op) {
  return op == extensions::average.load(std::memory_order_relaxed) && op != MPI_Op{};
}
}  // namespace convoy::mpi
