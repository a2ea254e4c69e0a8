#pragma once

#include <mpi.h>

#include "coll/collective.h"
#include "mpi/decode/buffer_blocks.h"
#include "mpi/decode/neighbours.h"

namespace convoy::mpi {

// A collective's arguments, unchecked. A broadcast's buffer is `receive`.
struct Arguments {
  coll::Collective collective;
  BufferArguments send;
  BufferArguments receive;
  MPI_Op op;
  int root;
  bool among_neighbours;
  // These two are for convoy_reduce_scatter.
  double factor = 1;
  MPI_Datatype slices{};  // each rank's block of the input, unless that is contiguous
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
  BufferBlocks input;
  BufferBlocks output;
  bool in_place = false;
  // The input is in the receive buffer. Not so for the root of an in-place scatter.
  bool aliased = false;
  // MPI may use the output as it likes, but defines no result there (rank 0 of an Exscan).
  bool output_undefined = false;
  // An output block that holds its result already, or -1.
  int kept_block = -1;
  // The output is an input too.
  bool reads_output = false;
  // Where it is set, a block goes with each of these, and MPI skips those of MPI_PROC_NULL.
  const Neighbours* neighbours = nullptr;
  // The whole message. All ranks have the same value, if the collective has a shared size.
  uint64_t bytes = 0;

  bool reads(int block) const {
    return neighbours == nullptr || input.blocks() == 1 ||
           neighbours->destinations[block] != MPI_PROC_NULL;
  }
  bool writes(int block) const {
    return !output_undefined && block != kept_block &&
           (neighbours == nullptr || neighbours->sources[block] != MPI_PROC_NULL);
  }
};

// Returns false if MPI is sure to reject the call. Reads no argument that MPI ignores.
bool decode(const Arguments& arguments, const Membership& membership, Call& call);
bool decode(const Arguments& arguments, const Neighbours& neighbours, Call& call);

}  // namespace convoy::mpi
