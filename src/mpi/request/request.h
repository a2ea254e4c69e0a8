#pragma once

#include <memory>
#include <optional>

#include "base/function_ref.h"
#include "mpi/comm/call_waiter.h"
#include "mpi/diagnostics/argument_check.h"
#include "mpi/pmpi/errors.h"
#include "mpi/request/operation.h"

namespace convoy::mpi {

// A request that Convoy has a part in: an operation of Convoy's, an inner request of MPI's, or
// both.
class Request final {
 public:
  Request(const Site& site, std::unique_ptr<Operation> operation);
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;

  Operation& operation() const { return *operation_; }
  Function function() const { return function_; }
  bool persistent() const { return persistent_; }
  bool active() const { return active_; }
  // Rises with each start in the process.
  uint64_t serial() const { return serial_; }

  // MPI_Start. These two raise their failures, and return an MPI error code.
  int start();
  // Finishes the operation. It may be repeated until the request is deactivated.
  int conclude(Raised* raised = nullptr);
  void deactivate();
  void free_inner();

  // MPI has completed the inner request. What follows from that starts without waiting.
  void arrive(const Arrival& arrival);
  // Asks MPI, unless it is known to have done its part.
  bool has_arrived();
  const std::optional<Arrival>& arrival() const { return arrival_; }
  // Whether MPI has yet to complete an inner request, and may.
  bool awaits_mpi() const {
    return active_ && inner != MPI_REQUEST_NULL && !arrival_ && !argument_check_;
  }

  // Whether Convoy is still at work on it.
  bool running() const { return failure_.empty() && (argument_check_ || operation_->working()); }
  // Never waits.
  bool advance();
  WaitingCall waiting_call() const;
  void give_up(const std::string& cause);

  // From now on, a stall names the ranks that it waits for.
  void watch();
  // These two are null once it has been freed.
  MPI_Comm comm() const { return comm_ ? comm_->load() : MPI_COMM_NULL; }
  Communicator* communicator() const;
  CallWaiter waiter() const { return CallWaiter::for_own_gpu(function_, communicator()); }

  // MPI does not get to complete the inner request until this is over.
  void hold_for(std::unique_ptr<ArgumentCheck> argument_check);
  // Its inner request can never complete, so MPI may keep its buffers for good.
  bool is_stranded() const { return stranded_; }

  MPI_Request inner = MPI_REQUEST_NULL;  // MPI's own, if it has a part
  bool handle_is_inner = false;
  std::shared_ptr<const void> kept;  // something that MPI uses for as long as this lives

 private:
  std::unique_ptr<Operation> operation_;
  Function function_;
  std::shared_ptr<const std::atomic<MPI_Comm>> comm_;
  bool persistent_;
  bool active_;
  uint64_t serial_;
  std::optional<Arrival> arrival_;
  std::optional<int> result_;
  std::optional<WaitingCall> waiting_call_;
  std::unique_ptr<ArgumentCheck> argument_check_;
  std::string failure_;
  bool stranded_ = false;
};

constexpr bool is_collective(Function function) {
  return function >= shim::kBcast && function < shim::kBarrier;
}

// Tests the inner requests of all these in one call of MPI's, and has those that are complete
// arrive. `inners` must hold them. Returns the indices of those.
std::vector<int> test_inners(std::vector<MPI_Request>& inners, FunctionRef<Request&(int)> owner_of);

// Gives the program a request in place of the one that MPI has just made, which becomes the inner
// one.
void hand_out_around(const Site& site, std::unique_ptr<Request> request);
// Or one of which MPI has no part.
void hand_out(const Site& site, std::unique_ptr<Request> request);

}  // namespace convoy::mpi
