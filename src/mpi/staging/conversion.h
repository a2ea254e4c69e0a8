// Lets the MPI underneath do reductions that it does not know: of halves, with scaling, or of an
// array in slices. It gets plain arrays of a type that it does know.
#pragma once

#include "mpi/decode/call.h"
#include "mpi/decode/make_task.h"
#include "mpi/staging/staging.h"

namespace convoy::mpi {

// The buffers must be in host memory by now. Rewrites them, their type and the op, and has the
// staging convert the data before and after the MPI call.
void convert(const Call& call, const ReductionPlan& reduction, Arguments& arguments,
             Staging& staging);

}  // namespace convoy::mpi
