#include "mpi/message/message_request.h"

#include "mpi/comm/record.h"
#include "mpi/diagnostics/last_route.h"
#include "mpi/matching/round.h"
#include "mpi/message/message.h"
#include "mpi/pmpi/awareness.h"
#include "mpi/request/request_table.h"

namespace convoy::mpi {
namespace {

MessageTotals totals_of(const Message& message) {
  MessageTotals totals;
  message.add_to(totals);
  return totals;
}

// Such a request stays MPI's own, so only the call itself is seen.
int leave_to_mpi(const Site& site, const Message& message, FunctionRef<int()> call) {
  const std::optional<uint64_t> bytes =
      Record::is_observed() && gpu::any_runtime() && device_pointers_pass()
          ? message.bytes_for_aware_mpi()
          : std::nullopt;
  if (!bytes) return call();
  const Record record(site);
  const int result = call();
  record.close({engine::Route::pass, Reason::aware_mpi}, *bytes);
  return result;
}

class MessageOperation final : public Operation {
 public:
  MessageOperation(Record record, Message::Owner message)
      : record_(std::move(record)), message_(std::move(message)) {}

  bool writes_back() const override { return message_->receives(); }
  bool awaits_match() const override { return message_->awaits_mpi(); }
  bool awaits_peer() const override { return message_->awaits_sender(); }
  std::optional<p2p::Address> address() const override { return message_->address(); }
  bool is_behind_program_stream() override { return message_->is_behind_program_stream(); }
  bool is_freed_by_mpi(const Request& /*request*/) const override {
    return message_->is_freed_by_mpi();
  }
  void disown() override { message_->leave_send_to_rendezvous(); }
  int cancel(Request& /*request*/) override { return message_->cancel(); }
  Record* record() override { return &record_; }
  void join(Request& request, JointDownload& download) override {
    message_->follow_stream_of(request.communicator());
    message_->join(download);
  }

 private:
  int begin(Request& request) override {
    CallWaiter own = request.waiter();
    message_->follow_stream_of(request.communicator());
    record_.restart();
    return message_->start(own);
  }
  bool working() const override { return message_->is_busy(); }
  bool work(Request& request) override {
    const bool moved = message_->advance();
    if (!message_->is_busy()) request.arrive(message_->arrival());
    return moved;
  }
  void stop_working(const std::string& cause) override { message_->give_up(cause); }
  void finish(Request& request) override {
    CallWaiter own = request.waiter();
    message_->finish(own);
    record_.close(totals_of(*message_));
  }

  Record record_;
  Message::Owner message_;
};

bool must_be_split(const GenericCall& call) {
  return call.has('x') || (call.has('s') && call.has('d') && call.has('q'));
}

}  // namespace

int serve_message(const GenericCall& call, FunctionRef<int()> on_host) {
  const Site site = call.site();
  return guarded(call, [&] {
    if (site.form != Form::blocking && site.request == nullptr) return call.pass();
    const bool is_matched = !call.has('c');
    const MatchedMessages::Match match =
        is_matched ? MatchedMessages::take(call) : MatchedMessages::Match{};
    const Addressing* addressing = is_matched ? nullptr : Addressing::of(site.comm);
    if (addressing == nullptr && match.descriptor == nullptr && device_pointers_pass() &&
        !Record::is_observed())
      return call.pass();
    Message::Owner message(new Message(call, addressing, match));
    if (!message->moves_data() && !(addressing != nullptr && must_be_split(call)))
      return leave_to_mpi(site, *message, on_host);

    Communicator* state = Communicator::of(match.comm ? match.comm->load() : site.comm);
    if (site.form != Form::persistent) message->follow_stream_of(state);
    Record record(site);
    CallWaiter waiter = CallWaiter::for_own_gpu(site.function, state);
    if (site.form == Form::blocking) {
      const int error = message->run(waiter);
      record.close(totals_of(*message));
      return error;
    }
    const Round round(Round::Goal::post);
    const int error =
        site.form == Form::persistent ? message->make_persistent() : message->start(waiter);
    if (error != MPI_SUCCESS) return error;
    if (const auto outcome = totals_of(*message).outcome()) LastRoute::set(*outcome);
    const Site named{site.function, match.comm ? match.comm->load() : site.comm, site.form};
    *site.request = requests::adopt(
        std::make_unique<Request>(
            named, std::make_unique<MessageOperation>(std::move(record), std::move(message))),
        MPI_REQUEST_NULL);
    return error;
  });
}

}  // namespace convoy::mpi
