#pragma once

namespace convoy::mpi {

// The one exchange among all ranks in MPI_Init, disabled ones included. If a setting is bad, or
// versions or settings differ, it says so once and ends the job. Returns whether any rank wants the
// report.
bool shake_hands();

}  // namespace convoy::mpi
