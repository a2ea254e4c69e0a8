// The buffer for buffered sends is MPI's to use, and the program may not look into it. So for one
// in device memory, MPI gets host memory of the same size, and nothing is copied.
#pragma once

#include <cstdint>

namespace convoy::mpi::attached_buffers {

// The `owner` is the handle of a communicator or session, or 0. Returns what MPI is to get.
void* stand_in_for(void* buffer, uint64_t bytes, uintptr_t owner);
// Once MPI is done with that. Returns the program's buffer, which is the same unless it stood in.
void* release(void* given);
// MPI detaches a buffer when its owner ends.
void release_those_of(uintptr_t owner);

}  // namespace convoy::mpi::attached_buffers
