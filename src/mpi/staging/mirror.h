// Stages a collective. The host buffers have the layout of the originals, so that MPI gets the very
// call that the program made, but for its pointers. Only where that would be mostly gaps is the
// data packed, and then under types of the same sizes, by which MPIs cut messages up.
#pragma once

#include "mpi/decode/call.h"
#include "mpi/staging/staging.h"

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
// writes, and nothing between them. An op needs the layout, so only other calls `may_pack`.
void mirror(const Call& call, const Places& places, bool may_pack, BufferArguments& send,
            BufferArguments& receive, Staging& staging);

// Likewise for one buffer of any call, which MPI `reads`, `writes`, or both.
struct Access {
  bool reads;
  bool writes;
  bool may_pack;
};
void mirror(const BufferBlocks& side, const gpu::Place& place, Access access,
            BufferArguments& buffer, Staging& staging);

// So many packed bytes, which start at the offset. It lasts as long as the staging.
MPI_Datatype make_packed_type(uint64_t bytes, int64_t offset, Staging& staging);

}  // namespace convoy::mpi
