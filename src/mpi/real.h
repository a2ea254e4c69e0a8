// The MPI underneath. Functions that Convoy intercepts must be called through real(), since their
// PMPI_ names lead back to the shim; all others are called by those names.
#pragma once

#include <mpi.h>

#include <cstdint>

#include "shim/functions.h"

namespace convoy::mpi {

inline shim::Connection* connection = nullptr;

// The arguments must have the types that the function declares.
template <shim::Function function, class... Arguments>
int real(Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(connection->real[function])(arguments...);
}

// Throws an Error if one of Convoy's own MPI calls failed.
void check(int result, const char* call);

// Convoy's own collectives, in place.
void combine_across(MPI_Comm comm, MPI_Op op, int64_t* values, int count);
void broadcast_bytes(MPI_Comm comm, void* data, int bytes);

}  // namespace convoy::mpi
