#pragma once

#include "base/function_ref.h"
#include "mpi/call.h"
#include "mpi/function.h"

namespace convoy::mpi {

// The MPI's own function, with every argument bound but the buffers and their arrays of types.
using RealCall = FunctionRef<int(const BufferArguments& send, const BufferArguments& receive)>;

// Passes, stages or runs a collective of any form, and returns its MPI error code.
int route(const Site& site, const Arguments& arguments, RealCall real_call);

}  // namespace convoy::mpi
