#pragma once

#include "mpi/comm/communicator.h"
#include "mpi/pmpi/generic_call.h"

namespace convoy::mpi {

// A matched receive names no communicator, but must follow the stream of the one that was probed.
class MatchedMessages {
 public:
  // After each matched probe, once some communicator has a stream of its own.
  static void note(MPI_Message message, MPI_Comm comm);
  // Null if it is not known.
  static Communicator* communicator_of(const GenericCall& receive);
};

}  // namespace convoy::mpi
