#pragma once

#include "base/function_ref.h"
#include "mpi/pmpi/generic_call.h"

namespace convoy::mpi {

// Any point-to-point call that Convoy may have a part in. If MPI can have it as it is after all,
// `on_host` makes it.
int serve_message(const GenericCall& call, FunctionRef<int()> on_host);

}  // namespace convoy::mpi
