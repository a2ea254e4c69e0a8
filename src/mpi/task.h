#pragma once

#include "engine/outcome.h"
#include "engine/task.h"
#include "mpi/call.h"

namespace convoy::mpi {

// Returns why no kernel can do the reduction, if so.
engine::Reason choose_kernel(MPI_Op op, const Datatype& type, gpu::Kernel& kernel);

// Restates a call for the engine, in the task's own storage.
void fill_task(const Arguments& arguments, const Call& call, const Membership& membership,
               gpu::Kernel kernel, engine::Task& task);

}  // namespace convoy::mpi
