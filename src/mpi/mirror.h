// Stages a collective. The host buffers have the layout of the originals, so that MPI gets the very
// call that the program made, but for its pointers.
#pragma once

#include "mpi/call.h"
#include "mpi/staging.h"

namespace convoy::mpi {

// Where a call's data lives.
struct Places {
  gpu::Place input;
  gpu::Place output;

  static Places survey(const Call& call) { return {call.input.survey(), call.output.survey()}; }
  gpu::Place together() const {
    gpu::Place both = input;
    both.include(output);
    return both;
  }
};

// Rewrites the two buffers' arguments for MPI, and adds the copies: the blocks that MPI reads or
// writes, and nothing between them.
void mirror(const Call& call, const Places& places, BufferArguments& send, BufferArguments& receive,
            Staging& staging);

}  // namespace convoy::mpi
