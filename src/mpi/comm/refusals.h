// Erroneous calls that Convoy would carry out, since MPI never sees their buffers or types. It asks
// MPI whether it would refuse the like, and if so throws an MpiError with MPI's own code.
#pragma once

#include "mpi/decode/call.h"

namespace convoy::mpi {

void require_committed(const BufferBlocks& side);
// Of the send and receive buffers, for a call within one group.
void require_distinct(const Arguments& arguments, const Call& call, int rank);

}  // namespace convoy::mpi
