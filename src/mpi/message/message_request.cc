#include "mpi/message/message_request.h"

#include "mpi/diagnostics/last_route.h"
#include "mpi/message/matched_messages.h"
#include "mpi/message/message.h"
#include "mpi/request/request_table.h"

namespace convoy::mpi {
namespace {

void close_record(const Record& record, const Message& message) {
  if (const auto detour = message.detour())
    record.close(engine::Outcome::of_messages(*detour), message.bytes());
}

class MessageRequest final : public Request {
 public:
  MessageRequest(const Site& site, Record record, std::unique_ptr<Message> message)
      : Request(site), record_(std::move(record)), message_(std::move(message)) {
    message_->belong_to(*this);
  }

  int post(Waiter& waiter) {
    const int result = message_->post(inner, waiter);
    if (const auto detour = message_->detour())
      LastRoute::set(engine::Outcome::of_messages(*detour));
    if (result == MPI_SUCCESS && !persistent()) follow_start();
    return result;
  }

  bool writes_back() const override { return message_->has_work_after_mpi(); }
  std::optional<Envelope> envelope() const override { return message_->envelope(); }
  bool is_behind_program_stream() override { return message_->is_behind_program_stream(); }
  void disown() override { message_->leave_send_to_post_office(); }
  // MPI lets a cancellation fail.
  int cancel() override { return message_->has_sent_marker() ? MPI_SUCCESS : Request::cancel(); }

 private:
  void begin() override {
    CallWaiter waiter(function());
    message_->follow_stream_of(communicator());
    record_.restart();
    message_->restart(inner, waiter);
  }
  // A marker is sent at once, and MPI_Waitany would take that for the end.
  void follow_start() override {
    if (message_->has_sent_marker()) has_arrived();
  }
  void take_over(Arrival& arrival) override { message_->arrive(arrival); }
  bool working() const override { return message_->is_busy(); }
  bool work() override { return message_->advance(); }
  void stop_working(const std::string& cause) override { message_->give_up(cause); }
  void finish() override {
    CallWaiter waiter(function());
    message_->finish(waiter);
    close_record(record_, *message_);
  }

  Record record_;
  std::unique_ptr<Message> message_;
};

}  // namespace

int serve_message(const GenericCall& call, std::optional<int> result) {
  const Site site = call.site();
  return guarded(call, [&] {
    if (site.form != Form::blocking && site.request == nullptr) return call.pass();
    Communicator* state = Communicator::of(site.comm);
    auto message = std::make_unique<Message>(call, state != nullptr ? state->addressing() : nullptr,
                                             result.has_value());
    if (message->is_plain()) {
      if (result) return *result;
      const int made = call.pass();
      return call.has('u') && message->may_get_marker() && engine::PostOffice::has_unclaimed_notes()
                 ? serve_message(call, made)
                 : made;
    }
    if (site.form != Form::persistent)
      message->follow_stream_of(call.has('c') ? state : MatchedMessages::communicator_of(call));
    Record record(site);
    CallWaiter waiter(site.function);
    if (site.form == Form::blocking) {
      const int error = message->run(waiter, result);
      close_record(record, *message);
      return error;
    }
    auto request = std::make_unique<MessageRequest>(site, std::move(record), std::move(message));
    const int error = request->post(waiter);
    if (error == MPI_SUCCESS) *site.request = requests::adopt(std::move(request), MPI_REQUEST_NULL);
    return error;
  });
}

}  // namespace convoy::mpi
