// Convoy starts in MPI_Init, and ends in MPI_Finalize. A program that uses sessions may call
// neither. Convoy then starts when that first makes a communicator of the whole job, and ends with
// its last session.
#pragma once

#include <mpi.h>

namespace convoy::mpi {

// Before MPI starts, since a GPU-aware one loads a runtime of its own.
void note_gpu_runtime();
// Collective. A failure ends the job.
void start_convoy(MPI_Comm job, bool is_component);
// Collective. Returns an MPI error code.
int end_convoy();

namespace sessions {

// Collective over a new communicator without a context id, unless MPI_Init has started Convoy. It
// starts Convoy if it can. Returns whether it has given the communicator a context id.
bool admit(MPI_Comm made);
// For an MPI_Init that finds Convoy started, and for its MPI_Finalize.
void count_in();
int count_out();

}  // namespace sessions
}  // namespace convoy::mpi
