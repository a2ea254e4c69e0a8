// Tells Convoy's requests from MPI's. The program holds a handle that MPI made, so that it converts
// to Fortran like any other, but that MPI never gets to complete.
#pragma once

#include <mpi.h>

#include <array>
#include <atomic>
#include <memory>

#include "mpi/pmpi/function.h"
#include "mpi/pmpi/handle_cache.h"

namespace convoy::mpi {

class Request;

namespace requests {

constexpr unsigned kFilterBits = 12;
// How many of Convoy's handles have each hash, and how many there are in all.
inline std::array<std::atomic<uint32_t>, size_t{1} << kFilterBits> filter{};
inline std::atomic<uint32_t> total = 0;
// Receives that the program has freed while they were pending.
inline std::atomic<uint32_t> orphaned_receives = 0;

// Takes no lock. A no is certain.
inline bool may_hold_any(int count, const MPI_Request* handles) {
  if (total.load(std::memory_order_relaxed) == 0 || handles == nullptr) return false;
  for (int i = 0; i < count; ++i) {
    if (filter[hash_handle(handles[i], kFilterBits)].load(std::memory_order_relaxed) != 0) {
      return true;
    }
  }
  return false;
}

// Null for one of MPI's own.
Request* find(MPI_Request handle);

// Returns the handle for the program: the one given, or a new one if that is null.
MPI_Request adopt(std::unique_ptr<Request> request, MPI_Request handle);

// The request that a call has just made. If it is one of MPI's own, it gets a wrapper.
Request& wrap(const Site& site);

// MPI_Request_free. If MPI is still at work on the request, it lives on as an orphan.
void release(MPI_Request& handle);

// Delivers the orphans that are complete. Unless it `may_block`, it does not wait for the program's
// default stream.
void reap_orphans(Function caller, bool may_block);

// For calls by which a program may learn that an orphan has arrived. Returns the result as it is.
inline int after_orphans(int result, Function caller, bool may_block = true) {
  if (orphaned_receives.load(std::memory_order_relaxed) != 0) reap_orphans(caller, may_block);
  return result;
}

// In MPI_Finalize.
void release_all();

}  // namespace requests
}  // namespace convoy::mpi
