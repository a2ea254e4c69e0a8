// The MPI underneath. Functions that Convoy intercepts must be called through real(), since their
// PMPI_ names lead back to the shim; all others are called by those names.
#pragma once

#include <optional>
#include <string>

#include "mpi/pmpi/function.h"

namespace convoy::mpi {

class RealFunctions {
 public:
  static void bind(const shim::Connection& connection);
  // Null for one that this MPI lacks.
  static shim::Entry entry(Function function) { return entries_[function]; }

 private:
  static shim::Entry entries_[shim::kFunctions];
};

inline bool mpi_has(Function function) { return RealFunctions::entry(function) != nullptr; }

// The arguments must have the types that the function declares.
template <Function function, class... Arguments>
int real(Arguments... arguments) {
  static_assert(sizeof...(Arguments) == kArgumentKinds[function].size());
  return reinterpret_cast<int (*)(Arguments...)>(RealFunctions::entry(function))(arguments...);
}

// Throws an Error if one of Convoy's own MPI calls failed.
void check(int result, const char* call);

int class_of(int error);

// Nothing if the info is null, or lacks the key.
std::optional<std::string> value_in(MPI_Info info, const char* key);

uint64_t bytes_in(const MPI_Status& status);
inline bool is_empty(const MPI_Status& status) {
#ifdef OPEN_MPI
  return status._ucount == 0;
#else
  int bytes = 0;
  PMPI_Get_count(&status, MPI_BYTE, &bytes);
  return bytes == 0;
#endif
}
inline bool is_cancelled(const MPI_Status& status) {
  int cancelled = 0;
  PMPI_Test_cancelled(&status, &cancelled);
  return cancelled != 0;
}
// MPI_Get_count then works with any datatype.
void set_bytes(MPI_Status& status, uint64_t bytes);
// But for the error field, which MPI sets only in some calls, and then their caller does.
inline void copy_status(const MPI_Status& from, MPI_Status& to) {
  const int untouched = to.MPI_ERROR;
  to = from;
  to.MPI_ERROR = untouched;
}
inline void add_bytes(MPI_Status& status, uint64_t bytes) {
  if (bytes > 0) set_bytes(status, bytes + bytes_in(status));
}

// Has MPI_Finalize call the function. It begins with MPI_COMM_SELF's, the oldest last.
void at_finalize(MPI_Comm comm, MPI_Comm_delete_attr_function* function);

// Whether one of Convoy's own requests is complete. `what` names it if it has failed.
bool is_complete(MPI_Request& request, const char* what, MPI_Status* status = MPI_STATUS_IGNORE);

}  // namespace convoy::mpi
