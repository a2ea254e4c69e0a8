#include "mpi/message/message.h"

#include <climits>
#include <cstring>
#include <utility>

#include "base/settings.h"
#include "mpi/comm/refusals.h"
#include "mpi/pmpi/awareness.h"
#include "mpi/staging/mirror.h"

namespace convoy::mpi {

using engine::kLeastPulled;
using engine::kMarkerBytes;
using engine::PostOffice;
using engine::Reason;

namespace {

// Only for a half that Convoy has a part in, as it may take long for a derived type.
void find_data(const GenericCall& call, size_t at, engine::MessageBuffer& buffer) {
  buffer.data = Datatype::of(call.at<MPI_Datatype>(at + 2))
                    ->operand(call.at<const void*>(at), call.count_at(at + 1));
  if (buffer.data.layout != nullptr) buffer.layout = buffer.data.layout->shared_from_this();
}

bool is_buffered(Function function) {
  const Function narrow = narrow_form(function);
  return narrow == shim::kBsend || narrow == shim::kIbsend || narrow == shim::kBsend_init;
}

}  // namespace

Message::Message(const GenericCall& call, const Addressing* addressing, bool is_made)
    : call_(call), is_made_(is_made) {
  // The next call with this type can then go to MPI at once.
  if (call.count_at(1) > 0) Datatype::of(call.at<MPI_Datatype>(2));
  if (gpu::any_runtime() && device_pointers_pass()) return;
  if (call.letter(0) != 'd') prepare_send(addressing);
  if (call.letter(0) != 's' || call.has('d'))
    prepare_receive(call.has('d') ? call.find('d') : 0, addressing);
}

Message::~Message() {
  if (spare_ != MPI_REQUEST_NULL) real<shim::kRequest_free>(&spare_);
}

std::optional<Message::Half> Message::describe(size_t at) const {
  const auto* address = call_.at<const void*>(at);
  const int64_t count = call_.count_at(at + 1);
  BufferBlocks side;
  if (!side.describe_equal(address, count, call_.at<MPI_Datatype>(at + 2)) || side.bytes() == 0)
    return std::nullopt;
  Half half{at, {{}, side.bytes(), gpu::any_runtime() ? side.survey() : gpu::Place{}, nullptr}};
  if (half.buffer.place.device != nullptr) require_committed(side);
  return half;
}

Reason Message::lasting_obstacle(const Half& half, const Addressing* addressing) const {
  if (half.buffer.bytes < kLeastPulled) return Reason::small;
  if (!settings().messages) return Reason::messages_off;
  if (is_buffered(call_.function) || call_.has('x')) return Reason::buffer_is_reused;
  if (World::post_office() == nullptr)
    return World::get() == nullptr ? Reason::outside_world : Reason::no_shared_memory;
  if (addressing == nullptr) return Reason::unnumbered_communicator;
  if (half.peer.member == engine::Address::kAny) return Reason::other_node;
  if (half.peer.tag < 0) return Reason::invalid_arguments;
  return half.buffer.place.on_one_device() ? Reason::none : Reason::mixed_memory;
}

void Message::prepare_send(const Addressing* addressing) {
  const int destination = call_.at<int>(3);
  std::optional<Half> half = destination == MPI_PROC_NULL ? std::nullopt : describe(0);
  if (!half) return;
  if (addressing != nullptr) {
    half->peer = {addressing->member_of(destination).value_or(engine::Address::kAny),
                  addressing->number, call_.at<int>(4)};
    may_be_probed_ = addressing->may_be_probed;
    if (half->buffer.bytes == kMarkerBytes && may_be_probed_)
      World::post_office()->note_lookalike(half->peer);
  }
  if (half->buffer.place.device == nullptr) return;
  find_data(call_, 0, half->buffer);
  send_obstacle_ = half->detour = lasting_obstacle(*half, addressing);
  bytes_ = std::max(bytes_, half->buffer.bytes);
  sent_ = std::move(half);
}

void Message::prepare_receive(size_t at, const Addressing* addressing) {
  // A matched receive names neither a communicator nor a source.
  const bool is_matched = !call_.has('c');
  const size_t source_at = call_.has('x') ? at + 5 : at + 3;
  const int source = is_matched ? MPI_ANY_SOURCE : call_.at<int>(source_at);
  std::optional<Half> half = source == MPI_PROC_NULL ? std::nullopt : describe(at);
  if (!half) return;
  const uint64_t bytes = half->buffer.bytes;
  if (addressing != nullptr) {
    const std::optional<int> member = addressing->member_of(source);
    const int tag = call_.at<int>(source_at + 1);
    half->peer = {member.value_or(engine::Address::kAny), addressing->number,
                  tag == MPI_ANY_TAG ? engine::Address::kAny : tag};
    may_get_marker_ = member || source == MPI_ANY_SOURCE;
  }
  may_get_marker_ = (may_get_marker_ || is_matched) && bytes >= sizeof(engine::Marker) &&
                    PostOffice::takes_notes();
  const bool is_pending = !call_.has('u');
  if (may_get_marker_ && is_pending && bytes >= kMarkerBytes && !gpu::any_runtime()) {
    World::post_office()->refuse_notes(Reason::early_receive);
    may_get_marker_ = PostOffice::takes_notes();
  }
  const bool is_on_host = half->buffer.place.device == nullptr;
  // A blocking one can wait until it has happened.
  const bool is_tracked = is_pending ? bytes >= kMarkerBytes : is_made_ || sent_;
  if (is_on_host && !(may_get_marker_ && is_tracked)) return;

  find_data(call_, at, half->buffer);
  landing_ = is_on_host ? half->buffer.data : stage(*half);
  if (!is_on_host) {
    if (call_.has('x') || !status_tells_size())
      staging_.add_download(landing_, half->buffer.data, bytes, half->buffer.place);
    staging_.add_upload(landing_, half->buffer.data, bytes, half->buffer.place);
    send_is_staged_ |= call_.has('x');
    bytes_ = std::max(bytes_, bytes);
  }
  if (source != MPI_ANY_SOURCE && !call_.has('s') && !call_.has('x'))
    envelope_ = {call_.site().comm, source, call_.at<int>(source_at + 1)};
  half->detour = bytes < kLeastPulled ? Reason::small : Reason::none;
  received_ = std::move(half);
}

// MPICH leaves the status of MPI_Isendrecv undefined. There the whole buffer makes the round trip.
bool Message::status_tells_size() const {
  return call_.has('u') || !(call_.has('s') || call_.has('x'));
}

gpu::Operand Message::stage(const Half& half) {
  const uint64_t bytes = half.buffer.bytes;
  char* host = staging_.lease(*half.buffer.place.device, bytes);
  const bool huge = bytes > INT_MAX;
  call_.set(half.at, host);
  call_.set(half.at + 1, huge ? 1 : bytes);
  call_.set(half.at + 2, huge ? make_packed_type(bytes, 0, staging_) : MPI_PACKED);
  return {host};
}

void Message::stage_send() {
  if (!sent_ || std::exchange(send_is_staged_, true)) return;
  staging_.add_download(stage(*sent_), sent_->buffer.data, sent_->buffer.bytes,
                        sent_->buffer.place);
}

GenericCall Message::with_marker() const {
  GenericCall call = call_;
  call.set(0, marker_.data());
  call.set(1, kMarkerBytes);
  call.set(2, MPI_PACKED);
  return call;
}

void Message::follow_stream_of(Communicator* comm) {
  if (!sent_ && (!received_ || received_->buffer.place.device == nullptr)) return;
  const gpu::ProgramStream stream = stream_to_wait_for(comm);
  staging_.follow(stream);
  if (sent_) sent_->buffer.stream = stream;
  if (received_) received_->buffer.stream = stream;
}

void Message::expect() {
  receiving_ = World::post_office()->expect(received_->buffer, landing_, received_->peer);
  receiving_->request = owner_;
}

void Message::begin(Waiter& waiter) {
  sending_.reset();
  receiving_.reset();
  is_truncated_ = false;
  // Nothing may fail between the note and MPI's call, so a receive's copies come first.
  const bool downloads_first = received_ && sent_ && send_obstacle_ == Reason::none;
  if (downloads_first) staging_.download(waiter);
  if (sent_ && send_obstacle_ == Reason::none) {
    engine::Marker marker{};
    marker_.resize(kMarkerBytes);
    sent_->detour =
        World::post_office()->send(sent_->buffer, sent_->peer, may_be_probed_, marker, sending_);
    std::memcpy(marker_.data(), &marker, sizeof marker);
  }
  if (!sending_) {
    stage_send();
    if (!staging_.empty()) staging_.download(waiter);
  } else if (call_.site().form != Form::blocking) {
    World::post_office()->hurry();
  }
  if (may_get_marker_ && received_ && received_->buffer.bytes >= kMarkerBytes) expect();
}

int Message::run(Waiter& waiter, std::optional<int> result) {
  begin(waiter);
  GenericCall call = sending_ ? with_marker() : call_;
  Request::Arrival arrival{};
  auto* given = call.has('u') ? call.get<MPI_Status*>('u') : MPI_STATUS_IGNORE;
  if (given != MPI_STATUS_IGNORE) arrival.status = *given;
  if (call.has('u')) call.set(call.find('u'), &arrival.status);
  arrival.error = result ? *result : call.pass();
  arrive(arrival);
  if (given != MPI_STATUS_IGNORE) *given = arrival.status;
  finish(waiter);
  return arrival.error;
}

int Message::post(MPI_Request& inner, Waiter& waiter) {
  const auto make = [](GenericCall call, MPI_Request& request) {
    call.set(call.size() - 1, &request);
    return call.pass();
  };
  if (call_.has('Q')) {
    stage_send();
    const int result = make(call_, inner);
    if (result != MPI_SUCCESS || !sent_ || send_obstacle_ != Reason::none) return result;
    marker_.resize(kMarkerBytes);
    return make(with_marker(), spare_);
  }
  begin(waiter);
  Request::Arrival failed{{}, make(sending_ ? with_marker() : call_, inner)};
  if (failed.error != MPI_SUCCESS) {
    arrive(failed);
    finish(waiter);
  }
  return failed.error;
}

void Message::restart(MPI_Request& inner, Waiter& waiter) {
  begin(waiter);
  if (spare_is_for_marker_ != has_sent_marker()) return;
  std::swap(inner, spare_);
  spare_is_for_marker_ = !spare_is_for_marker_;
}

void Message::arrive(Request::Arrival& arrival) {
  is_busy_ = true;
  if (!received_) return;
  auto& [status, error] = arrival;
  const bool was_too_long = error != MPI_SUCCESS && class_of(error) == MPI_ERR_TRUNCATE;
  if (was_too_long && may_get_marker_ && !receiving_) expect();
  if (receiving_ && !World::post_office()->arrive(receiving_)) receiving_.reset();
  const uint64_t room = received_->buffer.bytes;
  if (receiving_) {
    is_truncated_ = receiving_->bytes() > room && error == MPI_SUCCESS;
    set_bytes(status, std::min(receiving_->bytes(), room));
    bytes_ = std::max(bytes_, std::min(receiving_->bytes(), room));
    return;
  }
  if (received_->buffer.place.device == nullptr || (error != MPI_SUCCESS && !was_too_long)) return;
  int cancelled = 0;
  if (status_tells_size()) PMPI_Test_cancelled(&status, &cancelled);
  const uint64_t got = !status_tells_size() ? room : cancelled == 0 ? bytes_in(status) : 0;
  received_->detour = got < kLeastPulled ? Reason::small : Reason::staged_by_sender;
  if (got > 0) staging_.start_write_back(got);
}

bool Message::advance() {
  bool moved = false;
  const auto is_pending = [](const auto& transfer) { return transfer && !transfer->done(); };
  if (is_pending(sending_) || is_pending(receiving_)) moved = World::post_office()->advance();
  // The peer may be waiting likewise, for this process to see a marker.
  if (!moved && is_pending(sending_)) keep_mpi_going();
  const bool was_busy = std::exchange(
      is_busy_, !staging_.is_written_back() || is_pending(sending_) || is_pending(receiving_));
  return moved || was_busy != is_busy_;
}

bool Message::is_behind_program_stream() {
  const auto is_behind = [](const auto& transfer) {
    return transfer && World::post_office()->is_behind_program_stream(*transfer);
  };
  return staging_.is_behind_program_stream() || is_behind(sending_) || is_behind(receiving_);
}

void Message::give_up(const std::string& cause) {
  is_busy_ = false;
  if (sending_) World::post_office()->give_up(*sending_, cause);
  if (receiving_) World::post_office()->give_up(*receiving_, cause);
}

void Message::finish(Waiter& waiter) {
  try {
    waiter.drive_until([&] { return !is_busy_; }, [&] { return advance(); },
                       [&] { return is_behind_program_stream(); });
  } catch (const std::exception& error) {
    give_up(error.what());
    throw;
  }
  if (sending_) sending_->return_events();
  if (sending_ && !sending_->failure().empty()) fail(sending_->failure());
  if (receiving_ && !receiving_->failure().empty()) fail(receiving_->failure());
  if (is_truncated_) {
    throw MpiError(MPI_ERR_TRUNCATE,
                   text("a message of ", receiving_->bytes(), " bytes does not fit a buffer of ",
                        received_->buffer.bytes));
  }
}

std::optional<Reason> Message::detour() const {
  std::optional<Reason> detour;
  const auto include = [&](Reason reason) {
    detour = engine::most_telling(detour.value_or(reason), reason);
  };
  if (sent_) include(sending_ && sending_->done() ? sending_->detour() : sent_->detour);
  if (receiving_ && receiving_->done()) {
    include(receiving_->detour());
  } else if (received_ && received_->buffer.place.device != nullptr) {
    include(received_->detour);
  }
  return detour;
}

}  // namespace convoy::mpi
