#include "mpi/message/message.h"

#include <utility>

#include "mpi/matching/round.h"

namespace convoy::mpi {

namespace {

Function as_wide_as(const GenericCall& call, Function narrow) {
  return static_cast<Function>(narrow + (is_wide(call.function) ? 1 : 0));
}

// The shim's table has each nonblocking function after its blocking one, in both widths.
GenericCall half_of(const GenericCall& call, Function of_both, size_t buffer, size_t peer) {
  if (call.letter(0) == 'd' || (call.letter(0) == 's' && !call.has('d'))) {
    const bool blocks = call.site().form == Form::blocking;
    return {static_cast<Function>(call.function + (blocks ? 2 : 0)), call.words};
  }
  const auto& words = call.words;
  return {as_wide_as(call, of_both),
          {words[buffer], words[buffer + 1], words[buffer + 2], words[peer], words[peer + 1],
           words[call.find('c')]}};
}

}  // namespace

Message::Message(const GenericCall& call, const Addressing* addressing,
                 const MatchedMessages::Match& match)
    : call_(call) {
  const bool replaces = call.has('x');
  if (call.letter(0) != 'd')
    send_.emplace(half_of(call, shim::kIsend, 0, 3), addressing, replaces, staging_);
  if (replaces || call.has('d'))
    receive_.emplace(half_of(call, shim::kIrecv, replaces ? 0 : 5, replaces ? 5 : 8), addressing,
                     match, staging_);
}

bool Message::moves_data() const {
  return (send_ && send_->is_on_gpu()) ||
         (receive_ && (receive_->is_on_gpu() || receive_->has_descriptor()));
}

void Message::follow_stream_of(Communicator* comm) {
  if (!(send_ && send_->is_on_gpu()) && !(receive_ && receive_->is_on_gpu())) return;
  const gpu::ProgramStream stream = stream_to_wait_for(comm);
  staging_.follow(stream);
  if (send_) send_->follow(stream);
  if (receive_) receive_->follow(stream);
}

void Message::join(JointDownload& download) {
  if (send_ && send_->stage_early()) download.add(staging_);
}

int Message::make_persistent() {
  return send_ ? send_->make_persistent() : receive_->make_persistent();
}

int Message::begin(Waiter& waiter) {
  const int result = send_ ? send_->send_header() : MPI_SUCCESS;
  if (result != MPI_SUCCESS) return result;
  if (!staging_.empty() && (receive_ || !send_->has_sent_header())) staging_.download(waiter);
  is_busy_ = true;
  return result;
}

int Message::start_halves() {
  int result =
      receive_ ? receive_->start(call_.has('x') ? send_->sending() : nullptr) : MPI_SUCCESS;
  if (result != MPI_SUCCESS || !send_ || send_->has_sent_header()) return result;
  result = send_->send_data();
  if (result != MPI_SUCCESS && receive_) {
    receive_->cancel();
    MpiWaiter waiter;
    finish(waiter);
  }
  return result;
}

int Message::start(Waiter& waiter) {
  int result = begin(waiter);
  if (result == MPI_SUCCESS) result = start_halves();
  if (result != MPI_SUCCESS) is_busy_ = false;
  return result;
}

// So that an error goes to the handler that the program's own call would have gone to.
int Message::run_in_one_call() {
  GenericCall call = send_ ? send_->call() : receive_->call();
  call.function = send_ && receive_ ? as_wide_as(call_, shim::kSendrecv) : call_.function;
  if (send_ && receive_) std::copy_n(receive_->call().words.begin(), 6, call.words.begin() + 5);
  const auto make = [&] {
    return send_ ? send_->count().around([&] { return call.pass(); }) : call.pass();
  };
  if (!receive_) return make();
  return receive_->run([&](MPI_Status* status) {
    call.set(call.size() - 1, status);
    return make();
  });
}

int Message::run(Waiter& waiter) {
  std::optional<Round> round(std::in_place, Round::Goal::post);
  int result = begin(waiter);
  if (result != MPI_SUCCESS) return result;
  const bool is_split =
      (send_ && send_->has_sent_header()) ||
      (receive_ && receive_->is_tracked() && (OrderLock::is_threaded() || receive_->introduce()));
  if (is_split) result = start_halves();
  round->keep_thread_asleep();
  round.reset();
  if (!is_split) {
    // Sends that were posted before must not wait for the progress thread.
    if (World::rendezvous() != nullptr) World::rendezvous()->advance();
    result = run_in_one_call();
  }
  if (result != MPI_SUCCESS) return result;
  // A time-out is for Convoy's own waits, and not for a peer that has yet to make its call.
  MpiWaiter().drive_until([&] { return !awaits_mpi(); }, [&] { return poll(); },
                          [&] { return is_behind_program_stream(); });
  if (auto* given = receive_ ? call_.get<MPI_Status*>('u') : MPI_STATUS_IGNORE;
      given != MPI_STATUS_IGNORE) {
    copy_status(receive_->status(), *given);
  }
  finish(waiter);
  return arrival().error;
}

int Message::cancel() { return receive_ ? receive_->cancel() : send_->cancel(); }

bool Message::advance() {
  bool moved = send_ && send_->advance();
  moved |= receive_ && receive_->advance();
  const bool is_written_back = !receive_ || staging_.is_written_back();
  const bool was_busy = std::exchange(is_busy_, !is_written_back || awaits_mpi() ||
                                                    (send_ && send_->is_transferring()) ||
                                                    (receive_ && receive_->is_transferring()));
  return moved || was_busy != is_busy_;
}

bool Message::poll() {
  return Round::run(Round::Goal::all, [&] { return advance(); });
}

bool Message::awaits_mpi() const {
  return (send_ && send_->awaits_mpi()) || (receive_ && receive_->awaits_mpi());
}

bool Message::awaits_sender() const {
  return receive_ && receive_->transfer() != nullptr && receive_->transfer()->awaits_sender();
}

std::array<p2p::Transfer*, 2> Message::transfers() const {
  return {send_ ? send_->transfer() : nullptr, receive_ ? receive_->transfer() : nullptr};
}

bool Message::is_behind_program_stream() {
  for (p2p::Transfer* transfer : transfers()) {
    if (transfer != nullptr && World::rendezvous()->is_behind_program_stream(*transfer))
      return true;
  }
  return staging_.is_behind_program_stream();
}

void Message::give_up(const std::string& cause) {
  is_busy_ = false;
  for (p2p::Transfer* transfer : transfers()) {
    if (transfer != nullptr) World::rendezvous()->give_up(*transfer, cause);
  }
}

void Message::leave_send_to_rendezvous() {
  if (send_) send_->leave_to_rendezvous();
}

void Message::finish(Waiter& waiter) {
  try {
    waiter.drive_until([&] { return !is_busy_; }, [&] { return poll(); },
                       [&] { return is_behind_program_stream(); });
  } catch (const std::exception& error) {
    give_up(error.what());
    throw;
  }
  if (const p2p::Transfer* sending = transfers()[0];
      sending != nullptr && !sending->failure().empty())
    fail(sending->failure());
  if (receive_ && !receive_->awaits_mpi()) receive_->check_transfer();
}

std::optional<p2p::Address> Message::address() const {
  return receive_ && !send_ ? receive_->address() : std::nullopt;
}

bool Message::is_freed_by_mpi() const {
  return send_ ? send_->is_freed_by_mpi() : receive_->is_freed_by_mpi();
}

Arrival Message::arrival() const {
  if (!receive_) return {send_->status(), send_->error()};
  const bool send_has_failed = send_ && send_->error() != MPI_SUCCESS;
  return {receive_->status(), send_has_failed ? send_->error() : receive_->error()};
}

void Message::add_to(MessageTotals& totals) const {
  if (send_ && send_->is_on_gpu()) totals.add_sent(send_->detour(), send_->bytes());
  if (const std::optional<Reason> detour = receive_ ? receive_->detour() : std::nullopt)
    totals.add_received(*detour, receive_->bytes());
}

std::optional<uint64_t> Message::bytes_for_aware_mpi() const {
  if (send_ && send_->is_on_gpu_for_mpi()) return send_->bytes();
  return receive_ && receive_->is_on_gpu_for_mpi() ? std::optional<uint64_t>(0) : std::nullopt;
}

}  // namespace convoy::mpi
