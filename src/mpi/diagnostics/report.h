// Counts the calls, and sums all ranks' counts up in MPI_Finalize.
#pragma once

#include "base/waiter.h"
#include "engine/call/outcome.h"
#include "mpi/pmpi/function.h"
#include "mpi/pmpi/identity.h"

namespace convoy::mpi {

// The identity is null for a call without a communicator.
void count_call(Function function, const Identity* identity, const engine::Outcome& outcome,
                uint64_t bytes, double seconds);

// Throws an Error if rank 0 could not write CONVOY_REPORT_FILE at the end.
void check_report_file();

// Collective: rank 0 writes what all ranks have counted.
void finish_report(MPI_Comm comm, bool as_text, Waiter& waiter);

}  // namespace convoy::mpi
