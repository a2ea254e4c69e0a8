#include "mpi/boundary.h"

#include "base/log.h"
#include "mpi/identity.h"

namespace convoy::mpi {

void announce(Function function, const std::string& cause, MPI_Comm comm) {
  const std::string where =
      comm == MPI_COMM_NULL ? "" : text(" [", Identity::of(comm).describe(), "]");
  say(text(name_of(function), ": ", cause, where));
}

int raise(Function function, MPI_Comm comm, const std::string& cause, int code) {
  announce(function, cause, comm);
  if (caller_raises_errors) return code;
  if (comm == MPI_COMM_NULL) {
    int has_world = 0;
    PMPI_Initialized(&has_world);
    if (has_world == 0) return code;
    comm = MPI_COMM_WORLD;
  }
  PMPI_Comm_call_errhandler(comm, code);
  return code;
}

int guarded(Function function, MPI_Comm comm, FunctionRef<int()> action) {
  try {
    return action();
  } catch (const MpiError& error) {
    return raise(function, comm, error.what(), error.code());
  } catch (const Error& error) {
    return raise(function, comm, error.what(), MPI_ERR_OTHER);
  } catch (const std::bad_alloc&) {
    return raise(function, comm, "out of host memory", MPI_ERR_NO_MEM);
  }
}

}  // namespace convoy::mpi
