// Where Convoy's failures become MPI errors.
#pragma once

#include <set>
#include <tuple>

#include "base/error.h"
#include "base/function_ref.h"
#include "mpi/pmpi/generic_call.h"

namespace convoy::mpi {

// An Error for which MPI has a class. All others become MPI_ERR_OTHER.
class MpiError : public Error {
 public:
  MpiError(int code, const std::string& cause) : Error(cause), code_(code) {}
  int code() const { return code_; }

 private:
  int code_;
};

// From now on raise() calls no handler, as Open MPI does that for its coll component.
void leave_raising_to_the_caller();

// Names the call and the cause on standard error, since an error code cannot.
void announce(Function function, const std::string& cause, MPI_Comm comm = MPI_COMM_NULL);

// Announces the cause, calls the communicator's handler (MPI_COMM_WORLD's, if it is null), and
// returns the code.
int raise(Function function, MPI_Comm comm, const std::string& cause, int code);

// The errors of one MPI call that completes many requests.
using Raised = std::set<std::tuple<Function, MPI_Comm, std::string>>;

// Returns what the action does, or raises what it throws, unless that has been `raised` already.
int guarded(Function function, MPI_Comm comm, FunctionRef<int()> action, Raised* raised = nullptr);
// Likewise, with the window's handler.
int guarded_on(Function function, MPI_Win window, FunctionRef<int()> action);
// Likewise, with that of the call's file or window, if it has one.
int guarded(const GenericCall& call, FunctionRef<int()> action);

}  // namespace convoy::mpi
