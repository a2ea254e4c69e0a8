#pragma once

#include "base/function_ref.h"
#include "mpi/decode/call.h"
#include "mpi/pmpi/function.h"

namespace convoy::mpi {

// The MPI's own function, with every argument bound but the buffers, their arrays of types, and a
// reduction's op and type, which is that of `receive`.
using RealCall =
    FunctionRef<int(const BufferArguments& send, const BufferArguments& receive, MPI_Op op)>;

// Passes, stages or runs a collective of any form, and returns its MPI error code.
int route(const Site& site, const Arguments& arguments, RealCall real_call);
// MPI runs every barrier that is not queued.
int route_barrier(const Site& site, FunctionRef<int()> real_call);

}  // namespace convoy::mpi
