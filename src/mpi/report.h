#pragma once

#include <mpi.h>

#include "coll/collective.h"
#include "engine/outcome.h"

namespace convoy::mpi {

// Whether calls are being counted.
inline bool reporting = false;

void count_call(coll::Collective collective, const engine::Outcome& outcome, uint64_t bytes,
                double seconds);
// Collective: rank 0 prints what all ranks have counted.
void finish_report(MPI_Comm comm);

}  // namespace convoy::mpi
