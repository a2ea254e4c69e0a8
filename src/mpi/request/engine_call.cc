#include "mpi/request/engine_call.h"

#include "mpi/comm/communicator.h"
#include "mpi/diagnostics/last_route.h"
#include "mpi/request/request.h"

namespace convoy::mpi {
namespace {

class EngineOperation final : public Operation {
 public:
  EngineOperation(const Record& record, std::shared_ptr<engine::CallQueue> call_queue,
                  std::shared_ptr<engine::Job> job, bool owns_queue)
      : record_(record),
        call_queue_(std::move(call_queue)),
        job_(std::move(job)),
        owns_queue_(owns_queue) {}
  ~EngineOperation() override {
    if (owns_queue_) call_queue_->close();
  }

  Record* record() override { return &record_; }
  const void* line() const override { return call_queue_.get(); }
  bool is_behind_program_stream() override { return call_queue_->is_behind_program_stream(); }
  bool working() const override { return !job_->done; }
  bool work(Request& /*request*/) override { return call_queue_->advance(); }
  void stop_working(const std::string& cause) override { call_queue_->give_up(cause); }

  int begin(Request& request) override {
    if (request.persistent()) {
      if (job_->task.place.device != nullptr)
        job_->task.stream = stream_to_wait_for(request.communicator());
      record_.restart();
    }
    try {
      call_queue_->submit(job_);
    } catch (const std::exception& error) {
      request.give_up(error.what());
      throw;
    }
    return MPI_SUCCESS;
  }

  void finish(Request& /*request*/) override {
    if (!job_->failure.empty()) fail(job_->failure);
    record_.close(job_->outcome, job_->task.bytes);
  }

 private:
  Record record_;
  std::shared_ptr<engine::CallQueue> call_queue_;
  std::shared_ptr<engine::Job> job_;
  bool owns_queue_;
};

}  // namespace

void run_on_engine(const Site& site, const Record& record,
                   std::shared_ptr<engine::CallQueue> call_queue,
                   std::shared_ptr<engine::Job> job) {
  auto request = std::make_unique<Request>(
      site, std::make_unique<EngineOperation>(record, std::move(call_queue), std::move(job),
                                              site.form == Form::persistent));
  request->watch();
  if (site.form == Form::nonblocking) request->operation().begin(*request);
  hand_out(site, std::move(request));
  LastRoute::set({engine::Route::engine});
}

}  // namespace convoy::mpi
