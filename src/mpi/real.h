// The MPI underneath. Functions that Convoy intercepts must be called through real(), since their
// PMPI_ names lead back to the shim; all others are called by those names.
#pragma once

#include <cstdint>

#include "mpi/function.h"

namespace convoy::mpi {

// The core's copy, which the shim gets back once it is filled in.
inline shim::Connection connection;

// The arguments must have the types that the function declares.
template <Function function, class... Arguments>
int real(Arguments... arguments) {
  static_assert(sizeof...(Arguments) == kSignatures[function].size());
  return reinterpret_cast<int (*)(Arguments...)>(connection.real[function])(arguments...);
}

template <Function function, class... Arguments>
void serve(int (*replacement)(Arguments...)) {
  static_assert(sizeof...(Arguments) == kSignatures[function].size());
  connection.served[function] = reinterpret_cast<shim::Entry>(replacement);
}

// Throws an Error if one of Convoy's own MPI calls failed.
void check(int result, const char* call);

int class_of(int error);

// Convoy's own collectives, in place.
void combine_across(MPI_Comm comm, MPI_Op op, int64_t* values, int count);
void broadcast_bytes(MPI_Comm comm, void* data, int bytes);

}  // namespace convoy::mpi
