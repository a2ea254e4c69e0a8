#pragma once

#include "engine/task.h"
#include "mpi/call.h"

namespace convoy::mpi {

// Restates a call for the engine, in the task's own storage.
void fill_task(const Arguments& arguments, const Call& call, const Membership& membership,
               gpu::Kernel kernel, engine::Task& task);

}  // namespace convoy::mpi
