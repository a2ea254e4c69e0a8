// The MPI underneath. Functions that Convoy intercepts must be called through real(), since their
// PMPI_ names lead back to the shim; all others are called by those names.
#pragma once

#include <cstdint>
#include <vector>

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

// Convoy's own collectives.
void combine_across(MPI_Comm comm, MPI_Op op, int64_t* values, int count);

// The lowest rank that passes true, or -1 if none does.
int first_rank_where(MPI_Comm comm, int rank, bool holds);

template <class Note>
std::vector<Note> gather_from_all(MPI_Comm comm, const Note& own) {
  int size = 0;
  PMPI_Comm_size(comm, &size);
  std::vector<Note> all(size);
  constexpr int kBytes = sizeof(Note);
  check(real<shim::kAllgather>(&own, kBytes, MPI_BYTE, all.data(), kBytes, MPI_BYTE, comm),
        "MPI_Allgather");
  return all;
}

}  // namespace convoy::mpi
