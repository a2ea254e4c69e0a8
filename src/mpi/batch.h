#pragma once

#include <vector>

#include "base/function_ref.h"
#include "mpi/request.h"

namespace convoy::mpi {

// The array of one Wait or Test call, in which some requests are Convoy's. MPI gets a copy, with
// the inner request of each of those, or a null one.
class Batch {
 public:
  // The requests are `consumed` by Wait and Test, but not by Request_get_status.
  Batch(int count, MPI_Request* handles, bool consumed);
  // Hands the program what MPI has made of its own requests.
  ~Batch();
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  int size() const { return static_cast<int>(members_.size()); }
  MPI_Request* for_mpi();

  // Active requests that MPI knows nothing of.
  bool any_on_engine() const;
  bool any_running() const;
  bool is_done_on_engine(int index) const {
    return on_engine(index) && !members_[index]->running();
  }

  // Does what can be done without waiting.
  void advance();
  // After the time-out, the requests on the engine fail, and so are done.
  void advance_until(FunctionRef<bool()> holds);

  // For a request that MPI or the engine has finished with. Returns its error.
  int complete(int index, MPI_Status& status, int error);

 private:
  bool on_engine(int index) const;
  bool take_step();

  MPI_Request* handles_;
  bool consumed_;
  std::vector<Request*> members_;  // null for MPI's own
  std::vector<MPI_Request> for_mpi_;
};

}  // namespace convoy::mpi
