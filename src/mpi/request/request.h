#pragma once

#include <memory>
#include <optional>

#include "base/function_ref.h"
#include "engine/call_queue.h"
#include "mpi/comm/call_waiter.h"
#include "mpi/comm/record.h"
#include "mpi/diagnostics/argument_check.h"
#include "mpi/pmpi/errors.h"
#include "mpi/staging/staging.h"

namespace convoy::mpi {

// Receives with the same envelope are matched in the order in which they were posted.
struct Envelope {
  MPI_Comm comm;
  int source;
  int tag;

  bool operator<(const Envelope& other) const {
    return std::tie(comm, source, tag) < std::tie(other.comm, other.source, other.tag);
  }
};

// A request that Convoy has a part in. On its own, this class only wraps one of MPI's.
class Request {
 public:
  // What MPI has made of the inner request.
  struct Arrival {
    MPI_Status status;
    int error;
  };

  explicit Request(const Site& site);
  virtual ~Request() = default;
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;

  Function function() const { return function_; }
  bool persistent() const { return persistent_; }
  bool active() const { return active_; }
  // Rises with each start in the process.
  uint64_t serial() const { return serial_; }

  // MPI_Start. These three raise their failures, and return an MPI error code.
  int start();
  virtual int cancel();
  // Delivers the result, and waits for a write-back if it must. It may be repeated until the
  // request is deactivated.
  int conclude(Raised* raised = nullptr);
  void deactivate();
  void free_inner();
  // The program has let go of it.
  virtual void disown() {}

  // MPI has completed the inner request. What follows from that starts without waiting.
  void arrive(const Arrival& arrival);
  // Tests the inner request, unless that is known.
  bool has_arrived();
  const std::optional<Arrival>& arrival() const { return arrival_; }
  // Whether MPI has yet to complete an inner request, and may.
  bool awaits_mpi() const {
    return active_ && inner != MPI_REQUEST_NULL && !arrival_ && !argument_check_;
  }

  // Whether Convoy is still at work on it.
  bool running() const { return failure_.empty() && (argument_check_ || working()); }
  // Never waits. Requests in the same line advance together.
  bool advance();
  virtual const void* line() const { return this; }
  virtual bool is_behind_program_stream() { return false; }
  WaitingCall waiting_call() const {
    return waiting_call_ ? *waiting_call_ : WaitingCall(function_, nullptr);
  }
  void give_up(const std::string& cause);

  virtual bool writes_back() const { return false; }
  virtual std::optional<Envelope> envelope() const { return std::nullopt; }

  // MPI does not get to complete the inner request until this is over.
  void hold_for(std::unique_ptr<ArgumentCheck> argument_check);
  // Its inner request can never complete, so MPI may keep its buffers for good.
  bool is_stranded() const { return stranded_; }

  MPI_Request inner = MPI_REQUEST_NULL;  // MPI's own, if it has a part
  bool handle_is_inner = false;
  std::shared_ptr<const void> kept;  // something that MPI uses for as long as this lives

 protected:
  void watch(MPI_Comm comm);
  // Null once it has been freed.
  Communicator* communicator() const;
  // Before and after MPI starts the inner request again.
  virtual void begin() {}
  virtual void follow_start() {}
  virtual void take_over(Arrival& /*arrival*/) {}
  virtual bool working() const { return false; }
  virtual bool work() { return false; }
  virtual void stop_working(const std::string& /*cause*/) {}
  virtual void finish() {}

 private:
  MPI_Comm comm() const { return comm_ ? comm_->load() : MPI_COMM_NULL; }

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

// Tests the inner requests of all these in one call of MPI's, and has those that are complete
// arrive. `inners` must hold them. Returns the indices of those.
std::vector<int> test_inners(std::vector<MPI_Request>& inners, FunctionRef<Request&(int)> owner_of);

// What is known of a staged call once MPI has it.
struct StagedCall {
  Staging staging;
  Record record;
  engine::Reason reason;
  uint64_t bytes = 0;
  uint64_t earlier_bytes = 0;  // that other calls of MPI's have moved for this one

  void start_write_back(int error);
  void finish(Waiter& waiter);
};

// Makes the MPI call, which `call` does, with the copies before and after
// it. For a nonblocking or persistent call, it gives the program a request that makes them.
int run_staged(const Site& site, StagedCall staged, FunctionRef<int()> call);

// Gives the program a request of which MPI has no part.
void hand_out(const Site& site, std::unique_ptr<Request> request);

// Gives the program a request for the job, and starts it unless it is persistent. Then the request
// owns the call queue.
void run_on_engine(const Site& site, const Record& record,
                   std::shared_ptr<engine::CallQueue> call_queue, std::shared_ptr<engine::Job> job);

}  // namespace convoy::mpi
