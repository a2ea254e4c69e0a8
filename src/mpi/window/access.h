#pragma once

#include "mpi/window/window.h"

namespace convoy::mpi {

// MPI_Put and its kin, for a target that the window looks at. Returns false if the call is for MPI
// after all. Its displacement may then have changed.
bool access_window(Window& window, GenericCall& call);

}  // namespace convoy::mpi
