#include "mpi/request/request.h"

#include "mpi/comm/communicator.h"
#include "mpi/diagnostics/last_route.h"
#include "mpi/pmpi/errors.h"
#include "mpi/pmpi/real.h"
#include "mpi/request/request_table.h"

namespace convoy::mpi {
namespace {

using engine::Route;

class StagedRequest final : public Request {
 public:
  StagedRequest(const Site& site, StagedCall call) : Request(site), call_(std::move(call)) {}

  bool writes_back() const override { return call_.staging.writes_back(); }

  bool is_behind_program_stream() override { return call_.staging.is_behind_program_stream(); }

 private:
  void begin() override {
    CallWaiter waiter(function());
    call_.staging.follow(stream_to_wait_for(communicator()));
    call_.record.restart();
    call_.staging.download(waiter);
  }
  void take_over(Arrival& arrival) override {
    add_bytes(arrival.status, call_.earlier_bytes);
    call_.start_write_back(arrival.error);
    writing_back_ = true;
  }
  bool working() const override { return writing_back_; }
  bool work() override {
    writing_back_ = !call_.staging.is_written_back();
    return !writing_back_;
  }
  void stop_working(const std::string& /*cause*/) override { writing_back_ = false; }
  void finish() override {
    CallWaiter waiter(function());
    writing_back_ = false;
    call_.finish(waiter);
  }

  StagedCall call_;
  bool writing_back_ = false;
};

class EngineRequest final : public Request {
 public:
  EngineRequest(const Site& site, const Record& record,
                std::shared_ptr<engine::CallQueue> call_queue, std::shared_ptr<engine::Job> job)
      : Request(site), record_(record), call_queue_(std::move(call_queue)), job_(std::move(job)) {
    watch(site.comm);
  }
  ~EngineRequest() override {
    if (persistent()) call_queue_->close();
  }

  const void* line() const override { return call_queue_.get(); }
  bool is_behind_program_stream() override { return call_queue_->is_behind_program_stream(); }
  bool working() const override { return !job_->done; }
  bool work() override { return call_queue_->advance(); }
  void stop_working(const std::string& cause) override { call_queue_->give_up(cause); }

  void begin() override {
    if (persistent()) {
      if (job_->task.place.device != nullptr)
        job_->task.stream = stream_to_wait_for(communicator());
      record_.restart();
    }
    try {
      call_queue_->submit(job_);
    } catch (const std::exception& error) {
      give_up(error.what());
      throw;
    }
  }

 private:
  void finish() override {
    if (!job_->failure.empty()) fail(job_->failure);
    record_.close(job_->outcome, job_->task.bytes);
  }

  Record record_;
  std::shared_ptr<engine::CallQueue> call_queue_;
  std::shared_ptr<engine::Job> job_;
};

constexpr bool is_collective(Function function) {
  return function >= shim::kBcast && function < shim::kBarrier;
}

// Open MPI 5's Fortran bindings write into the request of a persistent collective, beyond the end
// of any other kind. So the program's handle must be a real one there.
bool needs_real_handle([[maybe_unused]] const Site& site) {
#ifdef OPEN_MPI
  return site.form == Form::persistent && is_collective(site.function);
#else
  return false;
#endif
}

uint64_t next_serial() {
  static std::atomic<uint64_t> serials = 0;
  return serials.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace

Request::Request(const Site& site)
    : function_(site.function),
      persistent_(site.form == Form::persistent),
      active_(!persistent_),
      serial_(next_serial()) {
  if (const Communicator* state = Communicator::of(site.comm)) comm_ = state->handle_while_alive();
}

Communicator* Request::communicator() const { return Communicator::of(comm()); }

void Request::watch(MPI_Comm comm) { waiting_call_.emplace(function_, Communicator::of(comm)); }

void Request::hold_for(std::unique_ptr<ArgumentCheck> argument_check) {
  argument_check_ = std::move(argument_check);
  watch(comm());
}

void Request::arrive(const Arrival& arrival) { take_over(arrival_.emplace(arrival)); }

bool Request::has_arrived() {
  std::vector inners = {inner};
  return arrival_ || !test_inners(inners, [&](int) -> Request& { return *this; }).empty();
}

bool Request::advance() {
  try {
    if (!argument_check_ || !argument_check_->is_over()) return work();
    const std::string mismatch = argument_check_->mismatch();
    mismatch.empty() ? argument_check_.reset() : give_up(mismatch);
  } catch (const std::exception& error) {
    give_up(error.what());
  }
  return true;
}

void Request::give_up(const std::string& cause) {
  stop_working(cause);
  failure_ = cause;
  if (!argument_check_) return;
  argument_check_.reset();
  stranded_ = true;
  inner = MPI_REQUEST_NULL;
}

int Request::start() {
  return guarded(function_, comm(), [&] {
    if (active_) {
      throw MpiError(MPI_ERR_REQUEST, "MPI_Start was given a request that is already active");
    }
    result_.reset();
    failure_.clear();
    serial_ = next_serial();
    begin();
    const int result = inner == MPI_REQUEST_NULL ? MPI_SUCCESS : real<shim::kStart>(&inner);
    active_ = result == MPI_SUCCESS;
    if (active_) follow_start();
    return result;
  });
}

void Request::free_inner() {
  if (inner != MPI_REQUEST_NULL) real<shim::kRequest_free>(&inner);
}

void Request::deactivate() {
  active_ = false;
  arrival_.reset();
}

int Request::cancel() {
  if (arrival_) return MPI_SUCCESS;  // too late
  if (inner != MPI_REQUEST_NULL) return real<shim::kCancel>(&inner);
  return raise(function_, comm(), "a collective cannot be cancelled", MPI_ERR_REQUEST);
}

int Request::conclude(Raised* raised) {
  const auto deliver = [&] {
    if (!failure_.empty()) throw MpiError(stranded_ ? MPI_ERR_ARG : MPI_ERR_OTHER, failure_);
    finish();
    return MPI_SUCCESS;
  };
  if (!result_) result_ = guarded(function_, comm(), deliver, raised);
  return arrival_ && arrival_->error != MPI_SUCCESS ? arrival_->error : *result_;
}

std::vector<int> test_inners(std::vector<MPI_Request>& inners,
                             FunctionRef<Request&(int)> owner_of) {
  // Not zeroed, since there may be thousands of requests and nothing new about any.
  const std::unique_ptr<int[]> indices(new int[inners.size()]);
  const std::unique_ptr<MPI_Status[]> statuses(new MPI_Status[inners.size()]);
  int done = 0;
  int result = MPI_SUCCESS;
  if (inners.size() == 1) {
    // Its error handler then gets the request's own error.
    statuses[0] = {};
    result = real<shim::kTest>(inners.data(), &done, statuses.get());
    done = done != 0 || result != MPI_SUCCESS ? 1 : 0;
    indices[0] = 0;
    statuses[0].MPI_ERROR = result;
  } else if (!inners.empty()) {
    result = real<shim::kTestsome>(static_cast<int>(inners.size()), inners.data(), &done,
                                   indices.get(), statuses.get());
  }
  for (int i = 0; i < done; ++i) {
    Request& owner = owner_of(indices[i]);
    owner.inner = inners[indices[i]];
    owner.arrive({statuses[i], result == MPI_SUCCESS ? MPI_SUCCESS : statuses[i].MPI_ERROR});
  }
  return {indices.get(), indices.get() + std::max(done, 0)};
}

void StagedCall::start_write_back(int error) {
  if (error == MPI_SUCCESS) staging.start_write_back();
}

void StagedCall::finish(Waiter& waiter) {
  staging.await_write_back(waiter);
  record.close({Route::stage,
                reason,
                {},
                staging.has_device_buffers() ? coll::Link::pinned : coll::Link::host},
               bytes);
}

int run_staged(const Site& site, StagedCall staged, FunctionRef<int()> call) {
  CallWaiter waiter(site.function);
  if (site.form == Form::blocking && is_collective(site.function)) {
    if (const auto result = staged.staging.make_round_trip(call, waiter)) {
      staged.finish(waiter);
      return *result;
    }
  }
  // MPICH 4.0 and Intel MPI read a persistent collective's input when the request is made.
  staged.staging.download(waiter);
  if (site.form == Form::blocking) {
    const int result = call();
    staged.start_write_back(result);
    staged.finish(waiter);
    return result;
  }
  LastRoute::set({Route::stage, staged.reason});
  auto request = std::make_unique<StagedRequest>(site, std::move(staged));
  const int result = call();
  if (result != MPI_SUCCESS) return result;
  request->inner = *site.request;
  *site.request = requests::adopt(std::move(request),
                                  needs_real_handle(site) ? *site.request : MPI_REQUEST_NULL);
  return MPI_SUCCESS;
}

void hand_out(const Site& site, std::unique_ptr<Request> request) {
  MPI_Request handle = MPI_REQUEST_NULL;
  if (needs_real_handle(site)) {
    check(real<shim::kBarrier_init>(site.comm, MPI_INFO_NULL, &handle), "MPI_Barrier_init");
  }
  *site.request = requests::adopt(std::move(request), handle);
}

void run_on_engine(const Site& site, const Record& record,
                   std::shared_ptr<engine::CallQueue> call_queue,
                   std::shared_ptr<engine::Job> job) {
  auto request =
      std::make_unique<EngineRequest>(site, record, std::move(call_queue), std::move(job));
  if (site.form == Form::nonblocking) request->begin();
  hand_out(site, std::move(request));
  LastRoute::set({Route::engine});
}

}  // namespace convoy::mpi
