#include "mpi/matching/posted_receive.h"

#include <utility>

#include "mpi/decode/buffer_blocks.h"
#include "mpi/matching/round.h"
#include "mpi/matching/send_count.h"
#include "mpi/pmpi/errors.h"
#include "mpi/world/world.h"

namespace convoy::mpi {

PostedReceive* PostedReceive::first_ = nullptr;
PostedReceive* PostedReceive::last_ = nullptr;

using p2p::Address;
using p2p::Rendezvous;
using Finding = p2p::UnmatchedSends::Finding;

void count_received_from_another_node(const Address& from, bool is_empty) {
  p2p::RemotePeer& peer = World::rendezvous()->table().remote(from.member);
  std::atomic<uint64_t>& tally = peer.from.received[from.slot()].of(is_empty);
  if (is_empty) {
    ++tally;
    return tell_link(from.member);
  }
  if (peer.may_send_headers) World::rendezvous()->doubt_expected(from);
  add_in_order(tally, p2p::Traffic::weight_of(from, false));
}

std::optional<Address> PostedReceive::exact_address() const {
  return is_tracked() && pattern_.is_exact() ? std::optional(pattern_) : std::nullopt;
}

bool PostedReceive::is_first_for_its_address() const {
  if (!exact_address()) return false;
  // A no is always safe, so a long list need not be walked.
  int left = 256;
  for (const PostedReceive* earlier = last_; earlier != nullptr; earlier = earlier->previous_) {
    if (earlier->address_.covers(pattern_)) return earlier->is_expected_;
    if (--left == 0) return false;
  }
  return true;
}

// One that a thread is waiting for needs no such help.
__attribute__((noinline)) void PostedReceive::find_attendance() {
  is_expected_ = receiving && !addressing_->has_assertions && is_first_for_its_address() &&
                 World::rendezvous()->expect(receiving, pattern_);
  if (is_expected_) return;
  p2p::ControlBlock& block = addressing_->table()->own_block();
  unattended_ = receiving || !pattern_.is_exact() ? &block.unattended
                                                  : &block.unattended_on_host_from(pattern_);
  add_in_order(*unattended_, 1);
}

void PostedReceive::enter_matched(int sender, p2p::SendDescriptor& descriptor) {
  enter();
  receive(sender, descriptor);
}

// Returns whether it has a descriptor.
bool PostedReceive::stop_expecting(bool has_empty_message) {
  if (!receiving) return false;
  return std::exchange(is_expected_, false)
             ? World::rendezvous()->stop_expecting(*receiving, pattern_, has_empty_message)
             : receiving->is_claimed();
}

// Those that are expected after it count on its taking a message.
bool PostedReceive::prepare_to_cancel() {
  const OrderLock lock;
  if (stage != Stage::pending) return false;
  if (!is_expected_) return !has_descriptor();
  for (PostedReceive* later = last_; later != this; later = later->previous_) {
    if (later->pattern_ == pattern_) later->stop_expecting();
  }
  return !stop_expecting();
}

bool PostedReceive::ask_mpi(MPI_Status& found, int& result) {
  int flag = 0;
  result = is_the_programs ? real<shim::kRequest_get_status>(handle, &flag, &found)
                           : real<shim::kTest>(&handle, &flag, &found);
  return flag != 0 || result != MPI_SUCCESS;
}

void PostedReceive::look() {
  if (stage != Stage::pending || is_in_call) return;
  MPI_Status found{};
  int result = MPI_SUCCESS;
  is_in_call = true;
  const bool has_ended = ask_mpi(found, result);
  is_in_call = false;
  if (has_ended) record_end(found, result);
}

void PostedReceive::record_end(const MPI_Status& found, int result) {
  status = found;
  error = result;
  const bool has_message =
      !is_cancelled(status) && (result == MPI_SUCCESS || class_of(result) == MPI_ERR_TRUNCATE);
  const std::optional<Address> from =
      is_tracked() && has_message ? addressing_->address_of(status.MPI_SOURCE, status.MPI_TAG)
                                  : std::nullopt;
  if (from && result == MPI_SUCCESS && is_empty(status)) {
    address_ = *from;
    stage = Stage::ended;
    return;
  }
  // Before the count, which lets the next receive of the address take a descriptor.
  if (!stop_expecting()) receiving.reset();
  if (from) count_received(*addressing_->table(), *from, false);
  if (receiving) set_bytes(status, receiving->wanted());
  leave();
}

void PostedReceive::receive(int sender, p2p::SendDescriptor& descriptor) {
  if (!receiving) {
    p2p::MessageBuffer buffer;
    BufferBlocks side;
    if (type_ != nullptr && side.describe_equal(buffer_, count_, type_->handle()))
      buffer = {type_->operand(buffer_, count_), side.bytes(), side.survey(), nullptr};
    if (buffer.data.layout != nullptr) buffer.layout = buffer.data.layout->shared_from_this();
    receiving = World::rendezvous()->prepare(std::move(buffer));
  }
  World::rendezvous()->receive(receiving, sender, descriptor);
}

p2p::SendDescriptor* PostedReceive::take_empty_message(const Address& from) {
  Rendezvous& rendezvous = *World::rendezvous();
  p2p::SendDescriptor* descriptor =
      World::has_unclaimed_sends() ? rendezvous.ask(&p2p::UnmatchedSends::claim, from) : nullptr;
  if (descriptor == nullptr) count_received(rendezvous.table(), from, true);
  return descriptor;
}

void PostedReceive::take_message() {
  if (!stop_expecting(true)) {
    p2p::SendDescriptor* descriptor = take_empty_message(address_);
    descriptor != nullptr ? receive(address_.member, *descriptor) : receiving.reset();
  }
  if (receiving) set_bytes(status, receiving->wanted());
  address_ = pattern_;
  leave();
}

// The receives before `later` that cover the address have been matched, or one of them would have
// got this message. So they end without another call by the program.
bool PostedReceive::decide_earlier(const PostedReceive* later, const Address& from) {
  const Finding finding = World::rendezvous()->examine(from);
  if (finding != Finding::ambiguous) return finding == Finding::clear;
  const auto is_known = [&](const PostedReceive* receive) {
    return (receive != nullptr && receive->has_descriptor()) || !from.is_remote() ||
           World::rendezvous()->examine(from) != Finding::unknown;
  };
  for (PostedReceive* next = first_; next != later;) {
    PostedReceive& earlier = *std::exchange(next, next->next_);
    if (!earlier.address_.covers(from)) continue;
    earlier.look();
    if (earlier.stage == Stage::pending) return false;
    if (earlier.stage != Stage::ended || !(earlier.address_ == from)) continue;
    if (!is_known(&earlier)) return false;
    earlier.take_message();
  }
  return is_known(later);
}

bool PostedReceive::decide() {
  if (stage == Stage::ended &&
      (has_descriptor() || !World::may_be_header(address_) || decide_earlier(this, address_)))
    take_message();
  return stage == Stage::decided;
}

__attribute__((noinline)) void PostedReceive::end(const MPI_Status& found, int result) {
  const OrderLock lock;
  is_in_call = false;
  if (stage == Stage::pending) record_end(found, result);
  is_known_decided_ = decide();
}

bool PostedReceive::poll() {
  {
    const OrderLock lock;
    if (stage != Stage::pending) return decide();
    is_in_call = true;
  }
  // Without the lock, or a thread that polls would starve the others.
  MPI_Status found{};
  int result = MPI_SUCCESS;
  const bool has_ended = ask_mpi(found, result);
  const OrderLock lock;
  is_in_call = false;
  if (has_ended) record_end(found, result);
  return decide();
}

void PostedReceive::look_for_headers() {
  if (!World::has_unclaimed_sends()) return;
  const OrderLock lock;
  const std::optional<Address> from = World::rendezvous()->next_unclaimed();
  for (PostedReceive* each = first_; from && each != nullptr; each = each->next_) {
    if (!each->address_.covers(*from)) continue;
    each->look();
    each->decide();
    return;
  }
}

bool PostedReceive::advance(const p2p::Receiving* prepared) {
  const bool was_decided = std::exchange(is_known_decided_, is_known_decided_ || poll());
  // A program without GPUs has nothing there to advance.
  const bool is_at_work =
      is_known_decided_ ? is_transferring() : prepared != nullptr || World::has_unclaimed_sends();
  const bool moved = is_at_work && Round::await(prepared);
  return moved || was_decided != is_known_decided_;
}

void PostedReceive::check_transfer() const {
  if (!receiving) return;
  if (!receiving->failure().empty()) fail(receiving->failure());
  if (receiving->bytes() > receiving->room()) {
    throw MpiError(MPI_ERR_TRUNCATE, text("a message of ", receiving->bytes(),
                                          " bytes does not fit a buffer of ", receiving->room()));
  }
}

}  // namespace convoy::mpi
