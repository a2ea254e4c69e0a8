#include "mpi/request/request.h"

#include "mpi/comm/communicator.h"
#include "mpi/comm/record.h"
#include "mpi/pmpi/errors.h"
#include "mpi/pmpi/real.h"
#include "mpi/request/request_table.h"

namespace convoy::mpi {
namespace {

// Open MPI 5's Fortran bindings write into the request of a persistent collective, beyond the end
// of any other kind. So the program's handle must be a real one there.
bool needs_real_handle([[maybe_unused]] const Site& site) {
#ifdef OPEN_MPI
  return site.form == Form::persistent &&
         (is_collective(site.function) || site.function == shim::kBarrier_init);
#else
  return false;
#endif
}

uint64_t next_serial() {
  static std::atomic<uint64_t> serials = 0;
  return serials.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace

int Operation::cancel(Request& request) {
  if (request.arrival()) return MPI_SUCCESS;  // too late
  if (request.inner != MPI_REQUEST_NULL) return real<shim::kCancel>(&request.inner);
  return raise(request.function(), request.comm(), "a collective cannot be cancelled",
               MPI_ERR_REQUEST);
}

bool Operation::is_freed_by_mpi(const Request& request) const {
  return request.arrival() && request.inner == MPI_REQUEST_NULL;
}

Request::Request(const Site& site, std::unique_ptr<Operation> operation)
    : operation_(std::move(operation)),
      function_(site.function),
      persistent_(site.form == Form::persistent),
      active_(!persistent_),
      serial_(next_serial()) {
  if (const Communicator* state = Communicator::of(site.comm)) comm_ = state->handle_while_alive();
}

Communicator* Request::communicator() const { return Communicator::of(comm()); }

void Request::watch() { waiting_call_.emplace(function_, communicator()); }

WaitingCall Request::waiting_call() const {
  return waiting_call_ ? *waiting_call_ : WaitingCall::for_own_gpu(function_, communicator());
}

void Request::hold_for(std::unique_ptr<ArgumentCheck> argument_check) {
  argument_check_ = std::move(argument_check);
  watch();
}

void Request::arrive(const Arrival& arrival) { operation_->take_over(arrival_.emplace(arrival)); }

bool Request::has_arrived() {
  if (inner == MPI_REQUEST_NULL) {
    if (operation_->awaits_match() && running()) advance();
    return !operation_->awaits_match() || !running();
  }
  std::vector inners = {inner};
  return arrival_ || !test_inners(inners, [&](int) -> Request& { return *this; }).empty();
}

bool Request::advance() {
  try {
    if (!argument_check_ || !argument_check_->is_over()) return operation_->work(*this);
    const std::string mismatch = argument_check_->mismatch();
    mismatch.empty() ? argument_check_.reset() : give_up(mismatch);
  } catch (const std::exception& error) {
    give_up(error.what());
  }
  return true;
}

void Request::give_up(const std::string& cause) {
  operation_->stop_working(cause);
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
    int result = operation_->begin(*this);
    if (result == MPI_SUCCESS && inner != MPI_REQUEST_NULL) result = real<shim::kStart>(&inner);
    active_ = result == MPI_SUCCESS;
    if (Record* record = operation_->record()) record->pause();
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

int Request::conclude(Raised* raised) {
  const auto deliver = [&] {
    if (!failure_.empty()) throw MpiError(stranded_ ? MPI_ERR_ARG : MPI_ERR_OTHER, failure_);
    if (Record* record = operation_->record()) record->resume();
    operation_->finish(*this);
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

void hand_out_around(const Site& site, std::unique_ptr<Request> request) {
  request->inner = *site.request;
  *site.request = requests::adopt(std::move(request),
                                  needs_real_handle(site) ? *site.request : MPI_REQUEST_NULL);
}

void hand_out(const Site& site, std::unique_ptr<Request> request) {
  MPI_Request handle = MPI_REQUEST_NULL;
  if (needs_real_handle(site)) {
    check(real<shim::kBarrier_init>(site.comm, MPI_INFO_NULL, &handle), "MPI_Barrier_init");
  }
  *site.request = requests::adopt(std::move(request), handle);
}

}  // namespace convoy::mpi
