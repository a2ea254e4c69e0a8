// The MPI underneath. Functions that Convoy intercepts must be called through real(), since their
// PMPI_ names lead back to the shim; all others are called by those names.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "mpi/pmpi/function.h"

namespace convoy::mpi {

// The core's copy, which the shim gets back once it is filled in.
inline shim::Connection connection;

// The arguments must have the types that the function declares.
template <Function function, class... Arguments>
int real(Arguments... arguments) {
  static_assert(sizeof...(Arguments) == kArgumentKinds[function].size());
  return reinterpret_cast<int (*)(Arguments...)>(connection.real[function])(arguments...);
}

template <Function function, class... Arguments>
void serve(int (*replacement)(Arguments...)) {
  static_assert(sizeof...(Arguments) == kArgumentKinds[function].size());
  connection.served[function] = reinterpret_cast<shim::Entry>(replacement);
}

// Throws an Error if one of Convoy's own MPI calls failed.
void check(int result, const char* call);

int class_of(int error);

// Has MPI_Finalize call the function. It begins with MPI_COMM_SELF's, the oldest last.
void at_finalize(MPI_Comm comm, MPI_Comm_delete_attr_function* function);

// Reduced with MPI_MAX, it shows whether all ranks have one value.
struct Spread {
  int64_t most = 0;
  int64_t least = 0;  // its negative

  void set(uint64_t fingerprint) {
    most = static_cast<int64_t>(fingerprint >> 1U);
    least = -most;
  }
  bool differs() const { return most != -least; }
};

// Convoy's own collectives. They wait as the engine does, so a stall is noticed, and throws an
// Error at the time-out.
void combine_across(MPI_Comm comm, MPI_Op op, int64_t* values, int count);
// The lowest rank that passes true, or -1 if none does.
int first_rank_where(MPI_Comm comm, int rank, bool holds);
void gather_bytes(MPI_Comm comm, const void* own, void* all, int bytes_each);

template <class Note>
std::vector<Note> gather_from_all(MPI_Comm comm, const Note& own) {
  int size = 0;
  PMPI_Comm_size(comm, &size);
  std::vector<Note> all(size);
  gather_bytes(comm, &own, all.data(), sizeof(Note));
  return all;
}

std::vector<std::string> gather_strings(MPI_Comm comm, const std::string& own);

}  // namespace convoy::mpi
