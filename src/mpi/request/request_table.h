// Tells Convoy's requests from MPI's. The program holds a handle that MPI made, so that it converts
// to Fortran like any other, but that MPI never gets to complete.
#pragma once

#include <mpi.h>

#include <array>
#include <atomic>
#include <memory>

#include "base/waiter.h"
#include "mpi/pmpi/function.h"
#include "mpi/pmpi/handle_cache.h"

namespace convoy::mpi {

class Request;

namespace requests {

// What a call on MPI's own requests needs to know, without a lock.
class Census {
 public:
  // A no is certain.
  static bool may_hold_any(int count, const MPI_Request* handles) {
    if (total_.load(std::memory_order_relaxed) == 0 || handles == nullptr) return false;
    for (int i = 0; i < count; ++i) {
      if (with_hash_of(handles[i]).load(std::memory_order_relaxed) != 0) return true;
    }
    return false;
  }

 private:
  friend struct Table;
  static constexpr unsigned kBits = 12;
  static std::atomic<int>& with_hash_of(MPI_Request handle) {
    return by_hash_[hash_handle(handle, kBits)];
  }

  static std::array<std::atomic<int>, size_t{1} << kBits> by_hash_;
  static std::atomic<int> total_;
};

// Null for one of MPI's own.
Request* find(MPI_Request handle);

// Returns the handle for the program: the one given, or a new one if that is null.
MPI_Request adopt(std::unique_ptr<Request> request, MPI_Request handle);

// The request that a call has just made. If it is one of MPI's own, it gets a wrapper.
Request& wrap(const Site& site);

// MPI_Request_free. If MPI is still at work on the request, it lives on as an orphan.
void release(MPI_Request& handle);

// Likewise for one of MPI's own. Returns MPI's error code.
int release_on_host(MPI_Request& handle);

// A program may learn from almost any call that an orphan has arrived. So while there are any, the
// shim is to deliver them after each call, by the function that is put here.
void deliver_orphans_through(shim::AfterCall* hook);

// In MPI_Finalize, once no rank sends any more.
void deliver_last_orphans(Waiter& waiter);
void release_all();

}  // namespace requests
}  // namespace convoy::mpi
