#pragma once

#include <mpi.h>

#include "coll/collective.h"
#include "mpi/side.h"

namespace convoy::mpi {

// A collective's arguments, unchecked. A broadcast's buffer is `receive`.
struct Arguments {
  coll::Collective collective;
  BufferArguments send;
  BufferArguments receive;
  MPI_Op op;
  int root;
  MPI_Comm comm;
  bool arrays_missing = false;  // an array that the function takes for every rank is null
};

// This rank's place in a communicator.
struct Membership {
  int rank = 0;
  int size = 0;
  int peers = 0;  // the size again, or that of an intercommunicator's other group
  bool inter = false;
};

// What a call means for this rank.
struct Call {
  Side input;
  Side output;
  bool in_place = false;
  // The input is in the receive buffer. Not so for the root of an in-place scatter.
  bool aliased = false;
  // MPI may use the output as it likes, but defines no result there (rank 0 of an Exscan).
  bool output_undefined = false;
  // An output block that holds its result already, or -1.
  int kept_block = -1;
  // The whole message. All ranks have the same value, if the collective has a shared size.
  uint64_t bytes = 0;
};

// Returns false if MPI is sure to reject the call. Reads no argument that MPI ignores.
bool decode(const Arguments& arguments, const Membership& membership, Call& call);

}  // namespace convoy::mpi
