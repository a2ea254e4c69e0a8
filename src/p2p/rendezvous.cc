#include "p2p/rendezvous.h"

#include <numeric>
#include <utility>

#include "p2p/remote_sending.h"

namespace convoy::p2p {
namespace {

bool step(Transfer& transfer, const Wait& wait) {
  try {
    return !transfer.done() && transfer.advance(wait);
  } catch (const std::exception& error) {
    transfer.give_up(error.what());
    return true;
  }
}

}  // namespace

Rendezvous::Rendezvous(DescriptorTable table, transport::Peers& peers, bool takes_headers)
    : table_(std::move(table)),
      buffers_(peers),
      unmatched_(table_),
      free_descriptors_(ControlBlock::kDescriptors) {
  std::iota(free_descriptors_.rbegin(), free_descriptors_.rend(), 0);
  table_.own_block().takes_headers = takes_headers;
}

Reason Rendezvous::obstacle(const Address& to) const {
  if (to.is_remote()) {
    const auto link = links_.find(to.member);
    const Reason found = link == links_.end() ? Reason::not_connected : link->second.obstacle();
    if (found != Reason::none) return found;
  } else if (!table_.block(to.member).takes_headers) {
    return Reason::messages_off;
  }
  return table_.traffic(to, true).has_on_its_way(to, true) ? Reason::behind_empty_message
                                                           : Reason::none;
}

bool Rendezvous::have_watched() {
  was_used_ = true;
  if (!std::exchange(is_watched_, true)) has_thread_ = progress_thread::watch(shared_from_this());
  return has_thread_;
}

// A few in turn, so that a send's time does not grow with those that are pending.
void Rendezvous::free_descriptors(size_t looks) {
  for (looks = std::min(looks, senders_.size()); looks > 0; --looks) {
    std::shared_ptr<LocalSending> oldest = std::move(senders_.front());
    senders_.pop_front();
    if (oldest->done() && oldest->release()) {
      free_descriptors_.push_back(
          static_cast<uint16_t>(&oldest->descriptor() - table_.own_block().descriptors.data()));
    } else {
      senders_.push_back(std::move(oldest));
    }
  }
}

Reason Rendezvous::post_locally(MessageBuffer buffer, const Address& to, bool is_replaced,
                                std::shared_ptr<Sending>& sending) {
  free_descriptors(free_descriptors_.empty() || buffer.bytes >= kMiB ? senders_.size() : 4);
  if (free_descriptors_.empty()) return Reason::too_many_pending;
  Reason lack = Reason::none;
  const transport::SharedLease host_copy = buffers_.take_on_host(buffer.bytes, lack);
  if (!host_copy) return lack;
  sending = senders_.emplace_back(std::make_shared<LocalSending>(
      table_, buffers_, std::move(buffer), to, is_replaced, counts_on_eager_));
  const uint16_t descriptor = free_descriptors_.back();
  free_descriptors_.pop_back();
  senders_.back()->post(table_.own_block().descriptors[descriptor], host_copy);
  ++table_.block(to.member).unclaimed;
  Channel& channel = table_.to(to.member);
  channel.ring[channel.posted % ControlBlock::kDescriptors] = descriptor;
  ++channel.posted;
  return Reason::none;
}

Reason Rendezvous::post(MessageBuffer buffer, const Address& to, bool is_replaced,
                        std::shared_ptr<Sending>& sending) {
  const std::lock_guard lock(mutex_);
  // The word that an empty message has been received may have come by now.
  if (to.is_remote() && obstacle(to) == Reason::behind_empty_message) advance_links();
  if (const Reason found = obstacle(to); found != Reason::none) return found;
  if (!have_watched()) return Reason::no_thread;
  if (!to.is_remote()) return post_locally(std::move(buffer), to, is_replaced, sending);
  sending = std::make_shared<RemoteSending>(table_, buffers_, std::move(buffer), to, is_replaced,
                                            links_.at(to.member));
  return Reason::none;
}

void Rendezvous::confirm(const std::shared_ptr<Sending>& sending, bool is_sent) {
  const std::lock_guard lock(mutex_);
  sending->confirm(is_sent);
  if (!is_sent) return;
  have_watched();
  active_.push_back(sending);
}

void Rendezvous::connect(transport::Network& network, int member, gpu::Device* device) {
  const std::lock_guard lock(mutex_);
  network_ = &network;
  links_.try_emplace(member, network, member, table_, buffers_, unmatched_, device);
  have_watched();
}

Reason Rendezvous::obstacle_on_link(int member) {
  const std::lock_guard lock(mutex_);
  return links_.at(member).obstacle();
}

void Rendezvous::tell_tallies(int member) {
  const std::lock_guard lock(mutex_);
  links_.at(member).tell_tallies();
}

// The tally could take it for an earlier one, which one of those has got in place of a header.
void Rendezvous::doubt_expected(const Address& from) {
  const std::lock_guard lock(mutex_);
  const auto [first, end] = expected_.equal_range(from);
  // Those before one that is in doubt are so already.
  for (auto entry = end; entry != first;) {
    --entry;
    if (std::exchange(entry->second->is_in_doubt, true)) break;
  }
}

UnmatchedSends::Finding Rendezvous::examine(const Address& from) {
  const std::lock_guard lock(mutex_);
  if (unmatched_.examine(from) == UnmatchedSends::Finding::unknown) {
    Link& link = links_.at(from.member);
    link.has_failed() ? link.describe_as_failed(from) : static_cast<void>(advance_links());
  }
  return unmatched_.examine(from);
}

bool Rendezvous::expect(const std::shared_ptr<Receiving>& receiving, const Address& from) {
  const std::lock_guard lock(mutex_);
  if (have_watched()) expected_.emplace(from, receiving);
  return has_thread_;
}

void Rendezvous::start(Expected::iterator entry, SendDescriptor& descriptor) {
  entry->second->claim(entry->first.member, descriptor);
  active_.push_back(std::move(entry->second));
  expected_.erase(entry);
}

bool Rendezvous::stop_expecting(const Receiving& receiving, const Address& from,
                                bool has_empty_message) {
  const std::lock_guard lock(mutex_);
  if (receiving.is_claimed()) return true;
  auto entry = expected_.lower_bound(from);
  while (entry->second.get() != &receiving) ++entry;
  SendDescriptor* descriptor = has_empty_message ? unmatched_.claim(from) : nullptr;
  if (descriptor != nullptr) {
    start(entry, *descriptor);
  } else {
    expected_.erase(entry);
  }
  return descriptor != nullptr;
}

// Whether a full message with the address may come before the header.
bool Rendezvous::may_be_outrun(const Receiving& receiving, const Address& from,
                               const SendDescriptor& descriptor) const {
  Traffic& traffic = table_.traffic(from, false);
  if (!from.is_remote()) return traffic.has_on_its_way(from, false);
  return receiving.is_in_doubt || static_cast<const Inbound&>(descriptor).full_before() !=
                                      traffic.received[from.slot()].full;
}

// The first receive of an address gets the first header, unless another message may come before.
void Rendezvous::match_expected() {
  // A few in turn, so that a poll's time does not grow with the receives that are pending.
  constexpr size_t kLooks = 32;
  for (size_t left = std::min(kLooks, expected_.size());
       left > 0 && table_.own_block().unclaimed != 0; --left) {
    auto entry = expected_.upper_bound(last_matched_);
    if (entry == expected_.end()) entry = expected_.begin();
    const Address from = last_matched_ = entry->first;
    SendDescriptor* descriptor = unmatched_.first(from);
    if (descriptor == nullptr || descriptor->header != SendDescriptor::Header::sent) continue;
    if (may_be_outrun(*entry->second, from, *descriptor)) {
      unmatched_.mark_unattended(from);
    } else {
      start(entry, *unmatched_.claim(from));
    }
  }
}

std::optional<Address> Rendezvous::next_unclaimed() {
  const std::lock_guard lock(mutex_);
  const std::optional<Address> next = unmatched_.next_address(last_offered_);
  if (next) last_offered_ = *next;
  return next && unmatched_.first(*next) != nullptr ? next : std::nullopt;
}

void Rendezvous::receive(const std::shared_ptr<Receiving>& receiving, int sender,
                         SendDescriptor& descriptor) {
  const std::lock_guard lock(mutex_);
  // A program without GPU buffers gets no thread.
  if (has_thread_ || receiving->is_for_a_gpu()) have_watched();
  receiving->claim(sender, descriptor);
  active_.push_back(receiving);
  step(*receiving, {false});
}

void Rendezvous::upload(const std::shared_ptr<Receiving>& receiving,
                        std::shared_ptr<const gpu::HostBuffer> staged, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  receiving->take_staged(std::move(staged), bytes);
  active_.push_back(receiving);
  step(*receiving, {false});
}

void Rendezvous::look_for_deaths(Clock::time_point now) {
  next_look_ = now + std::chrono::milliseconds(10);
  for (const std::shared_ptr<Transfer>& transfer : active_) {
    if (transfer->done() || transfer->peer() >= Address::kRemote ||
        !table_.has_ended(transfer->peer()))
      continue;
    transfer->give_up(
        text("the process of world rank ", table_.world_rank_of(transfer->peer()), " has ended"));
  }
}

bool Rendezvous::advance_links() {
  if (network_ == nullptr) return false;
  try {
    network_->progress();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the messages of a failed GPU fail too
  }
  bool moved = false;
  for (auto& [member, link] : links_) moved |= link.advance();
  return moved;
}

bool Rendezvous::step_transfers(const Wait& wait) {
  match_expected();
  bool moved = false;
  for (const std::shared_ptr<Transfer>& transfer : active_) moved |= step(*transfer, wait);
  return moved;
}

bool Rendezvous::advance(const Wait& wait) {
  return advance_by([&] { return take_steps(wait); });
}

bool Rendezvous::take_steps(const Wait& wait) {
  using Hold = gpu::CopyQueue::Hold;
  if (!wait.is_the_programs) leave_thread_if_idle();
  bool moved = advance_links();
  for (const auto& queues : buffers_.queues()) {
    moved |= queues->packing.poll();
    moved |= queues->pulling.poll();
  }
  // What has become ready meanwhile still joins the batch.
  constexpr int kMostPasses = 4;
  for (int pass = 0; pass < kMostPasses && step_transfers(wait); ++pass) moved = true;
  const Hold usual = wait.is_the_programs ? Hold::no : Hold::while_it_grows;
  for (const auto& queues : buffers_.queues()) {
    moved |= queues->packing.launch(usual);
    moved |= queues->pulling.launch(wait.lacks_receive ? Hold::for_more : usual);
  }
  if (!moved && !active_.empty() && Clock::now() >= next_look_) look_for_deaths(Clock::now());
  const auto is_over = [&](const std::shared_ptr<Transfer>& transfer) {
    if (transfer->done() && !transfer->failure().empty()) failed_.push_back(transfer);
    return transfer->done();
  };
  active_.erase(std::remove_if(active_.begin(), active_.end(), is_over), active_.end());
  return moved;
}

// It stays from one step of the program to the next, since waking the thread takes a system call.
void Rendezvous::leave_thread_if_idle() {
  const Clock::time_point now = Clock::now();
  if (std::exchange(was_used_, false) || !active_.empty() || !expected_.empty() ||
      !links_.empty()) {
    last_busy_ = now;
  } else if (now - last_busy_ > std::chrono::milliseconds(100)) {
    progress_thread::forget(this);
    is_watched_ = false;
  }
}

bool Rendezvous::is_behind_program_stream(Transfer& transfer) {
  const std::lock_guard lock(mutex_);
  return !transfer.done() && transfer.is_behind_program_stream();
}

void Rendezvous::give_up(Transfer& transfer, const std::string& cause) {
  const std::lock_guard lock(mutex_);
  if (!transfer.done()) transfer.give_up(cause);
}

void Rendezvous::give_up(const std::string& cause) {
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Transfer>& transfer : active_) {
    if (!transfer->done()) transfer->give_up(cause);
  }
}

void Rendezvous::finish(Waiter& waiter) {
  Wait wait;
  wait.is_for_all = true;
  waiter.drive_until(
      [&] {
        const std::lock_guard lock(mutex_);
        return active_.empty();
      },
      [&] { return advance(wait); });
}

}  // namespace convoy::p2p
