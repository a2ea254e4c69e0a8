// Recognises, in a few nanoseconds and before anything is decoded, most of the calls that the
// router would pass to MPI without a word to other ranks. Saying no is always safe. It looks only
// at what is cached, so garbage in an argument that MPI ignores does no harm.
#pragma once

#include "gpu/backend.h"
#include "mpi/communicator.h"
#include "mpi/last_route.h"

namespace convoy::mpi::shortcut {

// Open from MPI_Init to MPI_Finalize, unless calls are counted for the report.
inline bool open = false;
inline uint64_t threshold = 0;
inline bool host_engine = false;

inline bool on_host(const void* send, const void* receive) {
  const auto plainly = [](const void* buffer) {
    return buffer == MPI_IN_PLACE || gpu::HostRanges::hold(buffer);
  };
  return gpu::loaded_backend() == nullptr || (plainly(send) && plainly(receive));
}

// For a collective of shared size, whose whole message is `count` elements.
inline bool is_small(const void* send, const void* receive, uint64_t count, MPI_Datatype handle) {
  const Datatype* type = Datatype::cached(handle);
  uint64_t bytes = 0;
  if (!open || type == nullptr || __builtin_mul_overflow(count, type->size(), &bytes) ||
      bytes >= threshold || !on_host(send, receive)) {
    return false;
  }
  set_last_route({engine::Route::pass, engine::Reason::small});
  return true;
}

// Likewise, with a block of `count` elements for each rank.
inline bool is_small(const void* send, const void* receive, uint64_t count, MPI_Datatype type,
                     MPI_Comm comm) {
  const Communicator* state = Communicator::cached(comm);
  return state != nullptr && count < threshold &&
         is_small(send, receive, count * state->membership().size, type);
}

// Likewise, with a count for each rank.
inline bool is_small(const void* send, const void* receive, const int* counts, MPI_Datatype type,
                     MPI_Comm comm) {
  const Communicator* state = Communicator::cached(comm);
  if (state == nullptr || counts == nullptr || state->membership().inter) return false;
  uint64_t total = 0;
  for (int rank = 0; rank < state->membership().size; ++rank) total += counts[rank];
  return is_small(send, receive, total, type);
}

inline bool is_root(int root, MPI_Comm comm) {
  const Communicator* state = Communicator::cached(comm);
  return state != nullptr && state->membership().rank == root;
}

// For a collective that is eligible at any size. A yes counts as the call's turn to ask.
inline bool needs_no_question(const void* send, const void* receive, MPI_Comm comm) {
  Communicator* state = Communicator::cached(comm);
  if (!open || host_engine || state == nullptr || !on_host(send, receive) ||
      !state->count_call_unless_it_asks()) {
    return false;
  }
  set_last_route({engine::Route::pass, engine::Reason::host_memory});
  return true;
}

}  // namespace convoy::mpi::shortcut
