#include "mpi/request.h"

#include "mpi/boundary.h"
#include "mpi/communicator.h"
#include "mpi/last_route.h"
#include "mpi/real.h"
#include "mpi/request_table.h"

namespace convoy::mpi {
namespace {

using engine::Route;

class StagedRequest final : public Request {
 public:
  StagedRequest(const Site& site, StagedCall call) : Request(site), call_(std::move(call)) {}

  bool writes_back() const override { return call_.staging.writes_back(); }

 private:
  void begin() override {
    call_.record.restart();
    call_.staging.download(true);
  }
  void finish(const MPI_Status& status, int error) override { call_.finish(status, error); }

  StagedCall call_;
};

class EngineRequest final : public Request {
 public:
  EngineRequest(const Site& site, const Record& record, std::shared_ptr<engine::Worklist> worklist,
                std::shared_ptr<engine::Job> job)
      : Request(site), record_(record), worklist_(std::move(worklist)), job_(std::move(job)) {
    watch(site.comm);
  }
  ~EngineRequest() override {
    if (persistent()) worklist_->close();
  }

  bool working() const override { return !job_->done; }
  bool work() override { return worklist_->advance(); }
  void stop_working(const std::string& cause) override { worklist_->give_up(cause); }

  void begin() override {
    if (persistent()) record_.restart();
    try {
      worklist_->submit(job_);
    } catch (const std::exception& error) {
      give_up(error.what());
      throw;
    }
  }

 private:
  void finish(const MPI_Status& /*status*/, int /*error*/) override {
    if (!job_->failure.empty()) fail(job_->failure);
    record_.close(job_->outcome, job_->task.bytes);
  }

  Record record_;
  std::shared_ptr<engine::Worklist> worklist_;
  std::shared_ptr<engine::Job> job_;
};

// Open MPI 5's Fortran bindings write into the request of a persistent collective, beyond the end
// of any other kind. So the program's handle must be a real one there.
bool needs_real_handle([[maybe_unused]] const Site& site) {
#ifdef OPEN_MPI
  return site.form == Form::persistent && site.function < shim::kBarrier;
#else
  return false;
#endif
}

}  // namespace

Request::Request(const Site& site)
    : function_(site.function), persistent_(site.form == Form::persistent), active_(!persistent_) {
  if (const Communicator* state = Communicator::of(site.comm)) comm_ = state->handle_while_alive();
}

void Request::watch(MPI_Comm comm) {
  vigil_ = std::make_unique<Vigil>(function_, *Communicator::of(comm));
}

void Request::hold_for(std::unique_ptr<Comparison> comparison) {
  comparison_ = std::move(comparison);
  watch(comm());
}

bool Request::advance() {
  if (!comparison_ || !comparison_->is_over()) return work();
  const std::string mismatch = comparison_->mismatch();
  mismatch.empty() ? comparison_.reset() : give_up(mismatch);
  return true;
}

void Request::give_up(const std::string& cause) {
  stop_working(cause);
  if (!comparison_) return;
  comparison_.reset();
  mismatch_ = cause;
  inner = MPI_REQUEST_NULL;
}

void Request::look(std::chrono::duration<double> stalled) {
  if (vigil_ && running()) vigil_->look(stalled);
}

void Request::rest() {
  if (vigil_) vigil_->rest();
}

int Request::start() {
  return guarded(function_, comm(), [&] {
    if (active_) {
      throw MpiError(MPI_ERR_REQUEST, "MPI_Start was given a request that is already active");
    }
    result_.reset();
    begin();
    const int result = inner == MPI_REQUEST_NULL ? MPI_SUCCESS : real<shim::kStart>(&inner);
    active_ = result == MPI_SUCCESS;
    return result;
  });
}

int Request::cancel() {
  if (inner != MPI_REQUEST_NULL) return real<shim::kCancel>(&inner);
  return raise(function_, comm(), "a collective cannot be cancelled", MPI_ERR_REQUEST);
}

int Request::conclude(const MPI_Status& status, int error) {
  if (!result_) {
    result_ = guarded(function_, comm(), [&] {
      if (is_stranded()) throw MpiError(MPI_ERR_ARG, mismatch_);
      finish(status, error);
      return MPI_SUCCESS;
    });
  }
  return error != MPI_SUCCESS ? error : *result_;
}

void StagedCall::finish(const MPI_Status& status, int error) {
  if (!status_tells_size) {
    if (error == MPI_SUCCESS) staging.write_back();
  } else if (error == MPI_SUCCESS || class_of(error) == MPI_ERR_TRUNCATE) {
    int cancelled = 0;
    MPI_Count received = 0;
    PMPI_Test_cancelled(&status, &cancelled);
    if (cancelled == 0) PMPI_Get_elements_x(&status, MPI_BYTE, &received);
    if (received > 0) staging.write_back(received);
  }
  record.close({Route::stage, reason}, bytes);
}

int run_staged(const Site& site, StagedCall staged, FunctionRef<int(MPI_Status*)> call) {
  MPI_Status status{};
  if (site.form != Form::persistent) staged.staging.download(site.form != Form::blocking);
  if (site.form == Form::blocking) {
    const int result = call(&status);
    staged.finish(status, result);
    return result;
  }
  set_last_route({Route::stage, staged.reason});
  auto request = std::make_unique<StagedRequest>(site, std::move(staged));
  const int result = call(&status);
  if (result != MPI_SUCCESS) return result;
  request->inner = *site.request;
  *site.request = requests::adopt(std::move(request),
                                  needs_real_handle(site) ? *site.request : MPI_REQUEST_NULL);
  return MPI_SUCCESS;
}

void run_on_engine(const Site& site, const Record& record,
                   std::shared_ptr<engine::Worklist> worklist, std::shared_ptr<engine::Job> job) {
  auto request = std::make_unique<EngineRequest>(site, record, std::move(worklist), std::move(job));
  if (site.form == Form::nonblocking) request->begin();
  MPI_Request handle = MPI_REQUEST_NULL;
  if (needs_real_handle(site)) {
    check(real<shim::kBarrier_init>(site.comm, MPI_INFO_NULL, &handle), "MPI_Barrier_init");
  }
  *site.request = requests::adopt(std::move(request), handle);
  set_last_route({Route::engine});
}

}  // namespace convoy::mpi
