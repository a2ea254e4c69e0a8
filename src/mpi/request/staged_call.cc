#include "mpi/request/staged_call.h"

#include "mpi/comm/communicator.h"
#include "mpi/diagnostics/last_route.h"

namespace convoy::mpi {
namespace {

using engine::Route;

class StagedOperation final : public Operation {
 public:
  explicit StagedOperation(StagedCall call) : call_(std::move(call)) {}

  Record* record() override { return &call_.record; }
  bool writes_back() const override { return call_.staging.writes_back(); }

  bool is_behind_program_stream() override { return call_.staging.is_behind_program_stream(); }

 private:
  int begin(Request& request) override {
    CallWaiter own = request.waiter();
    call_.staging.follow(stream_to_wait_for(request.communicator()));
    call_.record.restart();
    call_.staging.download(own);
    return MPI_SUCCESS;
  }
  void take_over(Arrival& arrival) override {
    add_bytes(arrival.status, call_.earlier_bytes);
    call_.start_write_back(arrival.error);
    writing_back_ = true;
  }
  bool working() const override { return writing_back_; }
  bool work(Request& /*request*/) override {
    writing_back_ = !call_.staging.is_written_back();
    return !writing_back_;
  }
  void stop_working(const std::string& /*cause*/) override { writing_back_ = false; }
  void finish(Request& request) override {
    CallWaiter own = request.waiter();
    writing_back_ = false;
    call_.finish(own);
  }

  StagedCall call_;
  bool writing_back_ = false;
};

}  // namespace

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
  CallWaiter waiter = CallWaiter::for_own_gpu(site.function, Communicator::of(site.comm));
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
  auto request =
      std::make_unique<Request>(site, std::make_unique<StagedOperation>(std::move(staged)));
  const int result = call();
  if (result == MPI_SUCCESS) hand_out_around(site, std::move(request));
  return result;
}

void await_program_stream(Function function, const gpu::Place& place) {
  gpu::EntryOrder entry;
  entry.capture(place, {});
  CallWaiter waiter(function);
  entry.wait(waiter);
}

}  // namespace convoy::mpi
