#include "mpi/pmpi/errors.h"

#include "base/log.h"
#include "mpi/pmpi/identity.h"

namespace convoy::mpi {
namespace {
bool caller_raises_errors = false;

int catching(FunctionRef<int()> action, FunctionRef<int(const char*, int)> handle) {
  try {
    return action();
  } catch (const MpiError& error) {
    return handle(error.what(), error.code());
  } catch (const Truncated& error) {
    return handle(error.what(), MPI_ERR_TRUNCATE);
  } catch (const std::bad_alloc&) {
    return handle("out of host memory", MPI_ERR_NO_MEM);
  } catch (const std::exception& error) {
    return handle(error.what(), MPI_ERR_OTHER);
  }
}

}  // namespace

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
  return catching(action, [&](const char* cause, int code) {
    const bool is_new = raised == nullptr || raised->emplace(function, comm, cause).second;
    return is_new ? raise(function, comm, cause, code) : code;
  });
}

int guarded_on(Function function, MPI_Win window, FunctionRef<int()> action) {
  return catching(action, [&](const char* cause, int code) {
    announce(function, cause);
    PMPI_Win_call_errhandler(window, code);
    return code;
  });
}

int guarded(const GenericCall& call, FunctionRef<int()> action) {
  if (call.has('w')) return guarded_on(call.function, call.get<MPI_Win>('w'), action);
  if (!call.has('f')) return guarded(call.function, call.site().comm, action);
  return catching(action, [&](const char* cause, int code) {
    announce(call.function, cause);
    PMPI_File_call_errhandler(call.get<MPI_File>('f'), code);
    return code;
  });
}

}  // namespace convoy::mpi
