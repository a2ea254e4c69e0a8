#include "mpi/request/queued_request.h"

#include "mpi/diagnostics/last_route.h"
#include "mpi/request/request.h"
#include "mpi/request/request_table.h"

namespace convoy::mpi {
namespace {

class QueuedOperation final : public Operation {
 public:
  QueuedOperation(const std::shared_ptr<engine::Enqueuer>& owner, const Record& record,
                  Queueable queueable)
      : enqueuer(owner), queued(std::move(queueable)), record_(record) {}

  int begin(Request& request) override {
    const std::shared_ptr<engine::Enqueuer> owner = enqueuer.lock();
    if (!owner)
      throw broken_rule(MPI_ERR_REQUEST,
                        "a request cannot be started once its communicator has been freed or has "
                        "changed its GPU");
    if (request.persistent()) record_.restart();
    failure = nullptr;
    CallWaiter waiter = request.waiter();
    require_room(*owner, *queued.call);
    owner->start(queued.call, waiter);
    LastRoute::set(queued.outcome);
    return MPI_SUCCESS;
  }
  void finish(Request& /*request*/) override {
    if (failure) std::rethrow_exception(failure);
    record_.close(queued.outcome, queued.bytes);
  }
  Record* record() override { return &record_; }
  bool is_freed_by_mpi(const Request& /*request*/) const override { return false; }

  // The communicator has waited for all its calls before that goes.
  const std::weak_ptr<engine::Enqueuer> enqueuer;
  const Queueable queued;
  std::exception_ptr failure;

 private:
  Record record_;
};

// All of these requests have the same enqueuer.
void queue_waits_of(const std::vector<Request*>& requests) {
  const auto operation_of = [](Request* request) {
    return static_cast<QueuedOperation*>(&request->operation());
  };
  std::vector<std::shared_ptr<engine::QueuedCall>> calls;
  calls.reserve(requests.size());
  for (Request* request : requests) calls.push_back(operation_of(request)->queued.call);
  std::exception_ptr failure;
  try {
    CallWaiter waiter = requests.front()->waiter();
    if (const auto enqueuer = operation_of(requests.front())->enqueuer.lock())
      enqueuer->wait_for({calls.data(), calls.data() + calls.size()}, waiter);
  } catch (const engine::CannotCapture&) {
    throw;
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  for (Request* request : requests) {
    QueuedOperation& operation = *operation_of(request);
    operation.failure = failure;
    if (operation.queued.status) request->arrive({*operation.queued.status, MPI_SUCCESS});
  }
}

}  // namespace

MpiError broken_rule(int code, const std::string& rule) {
  return {code, "with convoy_enqueue=all, " + rule};
}

void require_room(engine::Enqueuer& enqueuer, const engine::QueuedCall& call) {
  if (call.messages.empty() || enqueuer.has_room_for(call.messages.size())) return;
  throw broken_rule(MPI_ERR_OTHER,
                    text("at most ", engine::PendingMessages::kMost,
                         " sends and receives may have been started and not waited for"));
}

void queue(const Site& site, Communicator& comm, const Record& record, Queueable queueable,
           Waiter& waiter) {
  const std::shared_ptr<engine::Enqueuer>& enqueuer = comm.queueing(waiter).enqueuer();
  if (site.form == Form::blocking) {
    require_room(*enqueuer, *queueable.call);
    queueable.outcome.queueing = enqueuer->run(queueable.call, waiter);
    return record.close(queueable.outcome, queueable.bytes);
  }
  auto request = std::make_unique<Request>(
      site, std::make_unique<QueuedOperation>(enqueuer, record, std::move(queueable)));
  if (site.form == Form::nonblocking) request->operation().begin(*request);
  hand_out(site, std::move(request));
}

int queue_waits(Function function, int count, const MPI_Request* handles) {
  // In the order of the array, since all ranks must launch in one order.
  std::vector<std::pair<const void*, std::vector<Request*>>> groups;
  for (int i = 0; i < count; ++i) {
    Request* request = requests::find(handles[i]);
    auto* operation = request != nullptr && request->active()
                          ? dynamic_cast<QueuedOperation*>(&request->operation())
                          : nullptr;
    if (operation == nullptr) continue;
    if (function != shim::kWait && function != shim::kWaitall) {
      return guarded(function, request->comm(), []() -> int {
        throw broken_rule(
            MPI_ERR_REQUEST,
            "only MPI_Wait and MPI_Waitall may be given a request that has been started");
      });
    }
    const void* enqueuer = operation->enqueuer.lock().get();
    auto group = std::find_if(groups.begin(), groups.end(),
                              [&](const auto& known) { return known.first == enqueuer; });
    if (group == groups.end()) group = groups.insert(group, {enqueuer, {}});
    group->second.push_back(request);
  }
  for (const auto& group : groups) {
    const int result = guarded(function, group.second.front()->comm(), [&] {
      queue_waits_of(group.second);
      return MPI_SUCCESS;
    });
    if (result != MPI_SUCCESS) return result;
  }
  return MPI_SUCCESS;
}

}  // namespace convoy::mpi
