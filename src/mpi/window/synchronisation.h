#pragma once

#include "mpi/window/window.h"

namespace convoy::mpi {

// A fence, lock or any such call. `pass` has MPI make it.
int synchronise_window(Window& window, const GenericCall& call, FunctionRef<int()> pass);

}  // namespace convoy::mpi
