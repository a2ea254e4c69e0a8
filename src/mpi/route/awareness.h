#pragma once

namespace convoy::mpi {

// Whether device pointers in calls other than collectives go to MPI unchanged: because it says that
// it takes them, or because Convoy is disabled.
bool device_pointers_pass();

}  // namespace convoy::mpi
