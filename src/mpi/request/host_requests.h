// The program's requests for messages on the host, which stay MPI's own. Convoy looks them up by
// their handles: receives, since they may get a header, and persistent sends, which it must count.
#pragma once

#include "mpi/matching/posted_receive.h"
#include "mpi/matching/send_count.h"
#include "mpi/request/request.h"

namespace convoy::mpi {

struct HostRequest {
  Function function{};
  bool is_persistent = false;
  SendCount send;  // or else it receives
  PostedReceive receive;
  HostRequest* next = nullptr;  // with the same hash, or among the spare ones
};

// These need the OrderLock, but for any().
class HostRequests {
 public:
  static bool any() { return count_.load(std::memory_order_relaxed) != 0; }
  static HostRequest& add(MPI_Request handle, Function function, bool is_persistent);
  // Not one that a thread has in a call, whose handle MPI may have given out again by now.
  static HostRequest* find(MPI_Request handle) {
    HostRequest* found = buckets_[hash_handle(handle, bits_)];
    while (found != nullptr && (found->receive.handle != handle || found->receive.is_in_call))
      found = found->next;
    return found;
  }
  // It is then the caller's.
  static void take_out(HostRequest& request);
  static void recycle(HostRequest& request);
  // The program has completed it, and MPI has left this handle.
  static void retire(HostRequest& request, MPI_Request handle);
  // In MPI_Finalize.
  static void forget_all();

 private:
  static void link(HostRequest& request);

  static std::atomic<size_t> count_;
  static unsigned bits_;
  static HostRequest** buckets_;
  static HostRequest* spare_;
};

// Waits until its data is there, and corrects the status. Returns its error code, and raises one
// that is new.
int await_host_receive(Function function, PostedReceive& receive, MPI_Status& status, int error);

// For a receive on the host that MPI has completed in a call of the program's. Does that if it may
// have a header, and then calls `retire` under the OrderLock.
template <class Retire>
int finish_host_receive(Function function, PostedReceive& receive, MPI_Status& status, int error,
                        const Retire& retire) {
  {
    const OrderLock lock;
    if (receive.end_plainly(status, error)) {
      retire();
      return error;
    }
    // MPICH 5 forgets the status of a persistent request once it has been asked for it.
    if (receive.stage != PostedReceive::Stage::pending) copy_status(receive.status, status);
    receive.end(status, error);
    if (!receive.awaits_mpi() && !receive.receiving) {
      retire();
      return error;
    }
  }
  error = await_host_receive(function, receive, status, error);
  const OrderLock lock;
  retire();
  return error;
}

// An active receive as a request of Convoy's: for one call, or for good if the program `has_freed`
// it.
std::unique_ptr<Request> as_request(HostRequest& request, bool has_freed);

}  // namespace convoy::mpi
