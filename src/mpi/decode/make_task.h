#pragma once

#include "engine/call/outcome.h"
#include "engine/call/task.h"
#include "mpi/decode/call.h"

namespace convoy::mpi {

// How a reduction is done.
struct ReductionPlan {
  Reason obstacle = Reason::none;  // why no kernel can do it
  gpu::Kernel kernel = gpu::Kernel::copy_u8;
  gpu::Scaling scaling{};
  bool beyond_mpi = false;  // the MPI underneath could do it only after a conversion
};

// For a result that has so many contributions. Throws an MpiError for an op that Convoy adds to
// MPI, or a factor, if the type does not go with it.
ReductionPlan plan_reduction(MPI_Op op, const Datatype& type, int contributions, double factor = 1);

// Restates a call for the engine, in the task's own storage.
void make_task(const Arguments& arguments, const Call& call, const Membership& membership,
               const ReductionPlan& reduction, engine::Task& task);

}  // namespace convoy::mpi
