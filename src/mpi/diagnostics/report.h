// Counts the calls, and sums all ranks' counts up in MPI_Finalize.
#pragma once

#include "base/waiter.h"
#include "engine/call/outcome.h"
#include "mpi/diagnostics/advice.h"
#include "mpi/pmpi/function.h"
#include "mpi/pmpi/identity.h"

namespace convoy::mpi {

// The identity is null for a call without a communicator. The bytes are for its row.
void count_call(Function function, const Identity* identity, const engine::Outcome& outcome,
                uint64_t bytes, const Advice::Amount& for_the_summary);
// For the summary alone, since the messages of one call may go different ways.
void count_messages(const engine::Outcome& outcome, uint64_t sent, uint64_t received);

// Throws an Error if rank 0 could not write CONVOY_REPORT_FILE at the end.
void check_report_file();

// Collective: rank 0 writes what all ranks have counted.
void finish_report(MPI_Comm comm, bool as_text, double seconds_behind_program, Waiter& waiter);

}  // namespace convoy::mpi
