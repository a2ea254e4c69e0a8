#include "mpi/pmpi/errors.h"

#include "base/log.h"
#include "mpi/pmpi/identity.h"

namespace convoy::mpi {
namespace {
bool caller_raises_errors = false;
}

void leave_raising_to_the_caller() { caller_raises_errors = true; }

void announce(Function function, const std::string& cause, MPI_Comm comm) {
  std::string where;
  try {
    if (comm != MPI_COMM_NULL) where = text(" [", Identity::of(comm).describe(), "]");
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the handle may be what is wrong
  }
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

int guarded(Function function, MPI_Comm comm, FunctionRef<int()> action, Raised* raised) {
  const auto raise_once = [&](const char* cause, int code) {
    const bool is_new = raised == nullptr || raised->emplace(function, comm, cause).second;
    return is_new ? raise(function, comm, cause, code) : code;
  };
  try {
    return action();
  } catch (const MpiError& error) {
    return raise_once(error.what(), error.code());
  } catch (const std::bad_alloc&) {
    return raise_once("out of host memory", MPI_ERR_NO_MEM);
  } catch (const std::exception& error) {
    return raise_once(error.what(), MPI_ERR_OTHER);
  }
}

}  // namespace convoy::mpi
