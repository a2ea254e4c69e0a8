#include "mpi/message/halves.h"

#include <climits>
#include <utility>

#include "base/settings.h"
#include "mpi/comm/refusals.h"
#include "mpi/matching/round.h"
#include "mpi/pmpi/awareness.h"
#include "mpi/staging/mirror.h"
#include "mpi/world/world.h"

namespace convoy::mpi {

namespace {

// A longer message is worth a wait for its link, since staging would take as much host memory.
constexpr uint64_t kLargestUnlinked = 64 * kMiB;

// Of a message to or from there. Where there is no address, the peer may be anywhere.
uint64_t least_unstaged(const std::optional<p2p::Address>& peer) {
  const bool is_remote =
      peer ? peer->is_remote() : World::get() != nullptr && World::get()->spans_nodes();
  return is_remote ? p2p::kLeastOverNetwork : p2p::kLeastPulled;
}

bool is_buffered(Function function) {
  return narrow_form(function) == shim::kIbsend || narrow_form(function) == shim::kBsend_init;
}

void substitute_packed(GenericCall& call, const char* packed, uint64_t bytes, Staging& staging) {
  const bool huge = bytes > INT_MAX;
  call.set(0, packed);
  call.set(1, huge ? 1 : bytes);
  call.set(2, huge ? make_packed_type(bytes, 0, staging) : MPI_PACKED);
}

void free_request(MPI_Request& request) {
  if (request != MPI_REQUEST_NULL) real<shim::kRequest_free>(&request);
}

}  // namespace

Half::Half(const GenericCall& call, bool has_peer, Staging& staging)
    : call_(call), staging_(staging) {
  if (!has_peer ||
      !side_.describe_equal(call.at<const void*>(0), call.count_at(1), call.at<MPI_Datatype>(2)) ||
      side_.bytes() == 0) {
    return;
  }
  buffer_.bytes = side_.bytes();
  if (gpu::any_runtime() && !device_pointers_pass() &&
      !Communicator::has_only_host_memory(call.site().comm))
    buffer_.place = side_.survey();
  is_on_gpu_ = buffer_.place.device != nullptr;
  if (!is_on_gpu_) return;
  require_committed(side_);
  // Only now, as it may take long for a derived type.
  buffer_.data = side_.type()->operand(side_.address(), call.count_at(1));
  if (buffer_.data.layout != nullptr) buffer_.layout = buffer_.data.layout->shared_from_this();
}

gpu::Operand Half::stage_packed() {
  char* host = staging_.lease(*buffer_.place.device, buffer_.bytes);
  substitute_packed(call_, host, buffer_.bytes, staging_);
  return {host};
}

const p2p::MessageBuffer& Half::enter_buffer() {
  buffer_.entry.reset();
  buffer_.entry = Round::entry_for(buffer_.place, stream_);
  return buffer_;
}

int Half::make_request(GenericCall call, MPI_Request& request) {
  call.set(call.size() - 1, &request);
  return call.pass();
}

SendHalf::SendHalf(const GenericCall& call, const Addressing* addressing, bool is_replaced,
                   Staging& staging)
    : Half(call, call.at<int>(3) != MPI_PROC_NULL, staging), is_replaced_(is_replaced) {
  if (addressing != nullptr) {
    addressing_ = addressing->shared_from_this();
    to_ = addressing->address_of(call.at<int>(3), call.at<int>(4));
    count_ = {*addressing, call.at<int>(3), call.at<int>(4), buffer_.bytes == 0};
  }
  obstacle_ = lasting_obstacle();
  const bool is_small = is_on_gpu_ && buffer_.bytes < least_unstaged(to_);
  if (is_small && (obstacle_ != Reason::none || to_->is_remote())) obstacle_ = Reason::small;
  detour_ = is_small && obstacle_ == Reason::none && to_->member != addressing->table()->own()
                ? Reason::small
                : obstacle_;
  needs_copy_ = is_replaced && !is_on_gpu_ && buffer_.bytes > 0;
}

SendHalf::~SendHalf() {
  free_request(data_request_);
  free_request(header_request_);
}

Reason SendHalf::lasting_obstacle() const {
  if (!is_on_gpu_) return Reason::host_memory;
  if (!settings().messages) return Reason::messages_off;
  if (is_buffered(call_.function)) return Reason::buffered;
  if (World::rendezvous() == nullptr)
    return World::get() == nullptr ? Reason::before_start : Reason::no_shared_memory;
  if (!addressing_) return Reason::no_context_id;
  if (!to_) return Reason::no_ucx;
  if (to_->tag < 0) return Reason::invalid_arguments;
  return buffer_.place.on_one_device() ? Reason::none : Reason::mixed_memory;
}

GenericCall SendHalf::header() const {
  GenericCall call = call_;
  call.set(0, nullptr);
  call.set(1, 0);
  call.set(2, MPI_BYTE);
  return call;
}

void SendHalf::stage() {
  if (!is_on_gpu_ || std::exchange(is_staged_, true)) return;
  if (side_.type()->may_be_sent_packed())
    return staging_.add_download(stage_packed(), buffer_.data, buffer_.bytes, buffer_.place);
  BufferArguments mirrored{side_.address(), call_.count_at(1), side_.type()->handle()};
  mirror(side_, buffer_.place, {true, false, false}, mirrored, staging_);
  call_.set(0, mirrored.address);
}

bool SendHalf::stage_early() {
  if (obstacle_ != Reason::none) stage();
  return is_on_gpu_ && obstacle_ != Reason::none;
}

// By MPI, which may be the one that knows about GPUs.
int SendHalf::copy() {
  const std::shared_ptr<char[]> packed(new char[buffer_.bytes]);
  const Datatype& type = *side_.type();
  const auto size = static_cast<int64_t>(type.size());
  const int64_t count = call_.count_at(1);
  for (int64_t done = 0; done < count;) {
    const int64_t part = std::clamp<int64_t>(INT_MAX / size, 1, count - done);
    int position = 0;
    const int result = real<shim::kPack>(
        displace(side_.address(), done * type.extent()), static_cast<int>(part), type.handle(),
        &packed[done * size], static_cast<int>(std::min<int64_t>(part * size, INT_MAX)), &position,
        call_.get<MPI_Comm>('c'));
    if (result != MPI_SUCCESS) return result;
    done += part;
  }
  substitute_packed(call_, packed.get(), buffer_.bytes, staging_);
  staging_.keep(packed);
  return MPI_SUCCESS;
}

int SendHalf::make_persistent() {
  stage();
  const int result = make_request(call_, data_request_);
  return result != MPI_SUCCESS || obstacle_ != Reason::none
             ? result
             : make_request(header(), header_request_);
}

int SendHalf::start(const GenericCall& call, MPI_Request& request) {
  const int result = is_persistent() ? real<shim::kStart>(&request) : make_request(call, request);
  if (result == MPI_SUCCESS) active_ = &request;
  return result;
}

Reason SendHalf::reach_other_node() {
  Introductions& introductions = World::get()->introductions();
  gpu::Device& device = *buffer_.place.device;
  if (buffer_.bytes <= kLargestUnlinked)
    return introductions.introduce(*World::rendezvous(), to_->member, device);
  MpiWaiter waiter;
  return introductions.await(*World::rendezvous(), to_->member, device, waiter);
}

int SendHalf::send_header() {
  sending_.reset();
  error_ = MPI_SUCCESS;
  detour_ = obstacle_;
  if (detour_ == Reason::none && addressing_->has_assertions) detour_ = Reason::asserted;
  if (detour_ == Reason::none && to_->is_remote()) detour_ = reach_other_node();
  if (detour_ == Reason::none) {
    const p2p::MessageBuffer& buffer = enter_buffer();
    const OrderLock lock;
    p2p::Rendezvous& rendezvous = *World::rendezvous();
    detour_ = rendezvous.post(buffer, *to_, is_replaced_, sending_);
    if (sending_) {
      detour_ = sending_->first_detour();
      Round::note_header();
      const int result = start(header(), header_request_);
      rendezvous.confirm(sending_, result == MPI_SUCCESS);
      return result;
    }
  }
  stage();
  return needs_copy_ ? copy() : MPI_SUCCESS;
}

int SendHalf::send_data() {
  return count_.around([&] { return start(call_, data_request_); });
}

bool SendHalf::advance() {
  bool moved = false;
  if (active_ != nullptr) {
    int flag = 0;
    error_ = real<shim::kTest>(active_, &flag, &status_);
    moved = flag != 0 || error_ != MPI_SUCCESS;
    if (moved) active_ = nullptr;
  }
  return (is_transferring() && Round::await(*sending_)) || moved;
}

// MPI lets a cancellation fail.
int SendHalf::cancel() {
  return active_ == &data_request_ ? real<shim::kCancel>(active_) : MPI_SUCCESS;
}

bool SendHalf::is_freed_by_mpi() const {
  return is_persistent() &&
         (has_sent_header() ? header_request_ : data_request_) == MPI_REQUEST_NULL;
}

Reason SendHalf::detour() const {
  return sending_ && sending_->done() ? sending_->detour() : detour_;
}

ReceiveHalf::ReceiveHalf(const GenericCall& call, const Addressing* addressing,
                         const MatchedMessages::Match& match, Staging& staging)
    : Half(call, !call.has('c') || call.at<int>(3) != MPI_PROC_NULL, staging), match_(match) {
  {
    const OrderLock lock;
    posted_.describe(addressing, call.at<int>(3), call.at<int>(4), side_.address(),
                     call.count_at(1), side_.type());
  }
  if (!is_on_gpu_) return;
  if (buffer_.bytes < p2p::kLeastPulled) detour_ = Reason::small;
  if (has_descriptor()) {
    call_.set(0, nullptr);
    call_.set(1, 0);
  } else if (World::rendezvous() != nullptr && settings().messages &&
             buffer_.place.on_one_device()) {
    landing_ = std::make_shared<gpu::HostBuffer>(*buffer_.place.device, buffer_.bytes);
    substitute_packed(call_, landing_->address(), buffer_.bytes, staging_);
  } else {
    staging_.add_upload(stage_packed(), buffer_.data, buffer_.bytes, buffer_.place);
  }
  needs_link_ = is_tracked() && landing_ && addressing->table()->reaches_other_nodes() &&
                buffer_.bytes >= p2p::kLeastOverNetwork;
}

ReceiveHalf::~ReceiveHalf() {
  free_request(posted_.handle);
  const OrderLock lock;
  posted_.clear();
}

// Now, so that it follows no more of the program's stream than is there.
void ReceiveHalf::prepare(std::shared_ptr<const p2p::Sending> replaced) {
  const bool may_get_header = has_descriptor() || is_tracked();
  prepared_ = posted_.receiving = nullptr;
  if (is_on_gpu_ && (may_get_header || landing_))
    prepared_ = World::rendezvous()->prepare(enter_buffer(), std::move(replaced));
  if (may_get_header) posted_.receiving = prepared_;
  is_uploading_ = false;
  staged_bytes_ = 0;
}

bool ReceiveHalf::introduce() {
  if (!needs_link_) return false;
  Introductions& introductions = World::get()->introductions();
  if (const auto from = posted_.addressing()->address_of(call_.at<int>(3), 0)) {
    return needs_link_ = from->is_remote() &&
                         introductions.introduce(*World::rendezvous(), from->member,
                                                 *buffer_.place.device) == Reason::not_connected;
  }
  if (buffer_.bytes <= kLargestUnlinked) return false;
  introductions.answer(*World::rendezvous(), *buffer_.place.device);
  return true;
}

void ReceiveHalf::enter() {
  has_descriptor() ? posted_.enter_matched(match_.sender, *match_.descriptor) : posted_.enter();
}

int ReceiveHalf::start(std::shared_ptr<const p2p::Sending> replaced) {
  introduce();
  prepare(std::move(replaced));
  const OrderLock lock;
  const int result =
      is_persistent() ? real<shim::kStart>(&posted_.handle) : make_request(call_, posted_.handle);
  if (result == MPI_SUCCESS) enter();
  return result;
}

int ReceiveHalf::run(FunctionRef<int(MPI_Status*)> call) {
  prepare(nullptr);
  MPI_Status found{};
  const int result = call(&found);
  if (result != MPI_SUCCESS && class_of(result) != MPI_ERR_TRUNCATE) return result;
  posted_.is_in_call = true;
  enter();
  posted_.end(found, result);
  if (!awaits_mpi()) write_back();
  return MPI_SUCCESS;
}

int ReceiveHalf::cancel() {
  const OrderLock lock;
  return awaits_mpi() && posted_.prepare_to_cancel() ? real<shim::kCancel>(&posted_.handle)
                                                     : MPI_SUCCESS;
}

void ReceiveHalf::write_back() {
  if (!is_on_gpu_ || posted_.receiving) return;
  if (error() != MPI_SUCCESS && class_of(error()) != MPI_ERR_TRUNCATE) return;
  staged_bytes_ = is_cancelled(status()) ? 0 : std::min(bytes_in(status()), buffer_.bytes);
  const auto from = is_tracked() && staged_bytes_ > 0
                        ? posted_.addressing()->address_of(status().MPI_SOURCE, 0)
                        : std::nullopt;
  detour_ = staged_bytes_ < least_unstaged(from) ? Reason::small : Reason::staged_by_sender;
  if (staged_bytes_ == 0) return;
  if (!landing_) return staging_.start_write_back(staged_bytes_);
  World::rendezvous()->upload(prepared_, landing_, staged_bytes_);
  is_uploading_ = true;
  // A receive from any source knows only now whom to connect with.
  if (needs_link_ && from && from->is_remote() && detour_ != Reason::small)
    World::get()->introductions().introduce(*World::rendezvous(), from->member,
                                            *buffer_.place.device);
}

bool ReceiveHalf::advance() {
  const bool was_waiting = awaits_mpi();
  if (was_waiting) introduce();
  const bool moved = posted_.advance(prepared_.get());
  if (was_waiting && !awaits_mpi()) write_back();
  return (is_uploading_ && is_transferring() && Round::await(prepared_.get())) || moved;
}

void ReceiveHalf::check_transfer() const {
  if (is_uploading_ && !prepared_->failure().empty()) fail(prepared_->failure());
  posted_.check_transfer();
}

std::optional<Reason> ReceiveHalf::detour() const {
  if (const p2p::Receiving* own = transfer(); own != nullptr && own->done() && !is_uploading_)
    return own->detour();
  return is_on_gpu_ ? std::optional(detour_) : std::nullopt;
}

uint64_t ReceiveHalf::bytes() const {
  return transfer() != nullptr ? transfer()->wanted() : staged_bytes_;
}

}  // namespace convoy::mpi
