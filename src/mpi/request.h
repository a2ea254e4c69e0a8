#pragma once

#include <memory>
#include <optional>

#include "base/function_ref.h"
#include "engine/worklist.h"
#include "mpi/comparison.h"
#include "mpi/record.h"
#include "mpi/staging.h"
#include "mpi/watch.h"

namespace convoy::mpi {

// A request that Convoy has a part in. On its own, this class only wraps one of MPI's.
class Request {
 public:
  explicit Request(const Site& site);
  virtual ~Request() = default;
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;

  bool persistent() const { return persistent_; }
  bool active() const { return active_; }

  // MPI_Start. These three raise their failures, and return an MPI error code.
  int start();
  int cancel();
  // Delivers the result, once the work is done. `error` is what MPI made of the inner request.
  // It may be repeated until the request is deactivated.
  int conclude(const MPI_Status& status, int error);
  void deactivate() { active_ = false; }

  // Whether Convoy is still at work on it.
  bool running() const { return comparison_ || working(); }
  bool advance();
  void give_up(const std::string& cause);
  // While a thread waits for it. The first throws an Error at the time-out.
  void look(std::chrono::duration<double> stalled);
  void rest();
  virtual bool writes_back() const { return false; }

  // MPI does not get to complete the inner request until this is over.
  void hold_for(std::unique_ptr<Comparison> comparison);
  bool is_held() const { return comparison_ != nullptr; }
  // Its inner request can never complete, so MPI may keep its buffers for good.
  bool is_stranded() const { return !mismatch_.empty(); }

  MPI_Request inner = MPI_REQUEST_NULL;  // MPI's own, if it has a part
  bool handle_is_inner = false;
  std::shared_ptr<const void> kept;  // something that MPI uses for as long as this lives

 protected:
  void watch(MPI_Comm comm);
  virtual void begin() {}
  virtual bool working() const { return false; }
  virtual bool work() { return false; }
  virtual void stop_working(const std::string& /*cause*/) {}
  virtual void finish(const MPI_Status& /*status*/, int /*error*/) {}

 private:
  MPI_Comm comm() const { return comm_ ? comm_->load() : MPI_COMM_NULL; }

  Function function_;
  std::shared_ptr<const std::atomic<MPI_Comm>> comm_;
  bool persistent_;
  bool active_;
  std::optional<int> result_;
  std::unique_ptr<Vigil> vigil_;
  std::unique_ptr<Comparison> comparison_;
  std::string mismatch_;
};

// What is known of a staged call once MPI has it.
struct StagedCall {
  Staging staging;
  Record record;
  engine::Reason reason;
  uint64_t bytes = 0;
  bool status_tells_size = false;  // of the message that was received

  void finish(const MPI_Status& status, int error);
};

// Makes the MPI call, which `call` does given a status to fill, with the copies before and after
// it. For a nonblocking or persistent call, it gives the program a request that makes them.
int run_staged(const Site& site, StagedCall staged, FunctionRef<int(MPI_Status*)> call);

// Gives the program a request for the job, and starts it unless it is persistent. Then the request
// owns the worklist.
void run_on_engine(const Site& site, const Record& record,
                   std::shared_ptr<engine::Worklist> worklist, std::shared_ptr<engine::Job> job);

}  // namespace convoy::mpi
