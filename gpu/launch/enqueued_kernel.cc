#include "gpu/launch/enqueued_kernel.h"

#include <cstring>

namespace convoy::gpu {
namespace {

uint64_t as_reported(const uint64_t& word) { return __atomic_load_n(&word, __ATOMIC_ACQUIRE); }
uint64_t room_for(uint64_t bytes) { return round_up(bytes, kCacheLine); }

}  // namespace

EnqueuedKernel::EnqueuedKernel(Device& device, char* signal_pad)
    : device_(device),
      signal_pad_(signal_pad),
      pinned_(device, kStoreBytes),
      for_kernels_(address_for_kernels(device, pinned_.address())) {
  words() = {};
}

// A launch begins only when the one before has ended.
uint64_t EnqueuedKernel::first_unfinished() const {
  const uint64_t* tickets = words().tickets;
  const bool has_ended =
      std::all_of(tickets, tickets + blocks_of_ticket_,
                  [&](const uint64_t& ticket) { return as_reported(ticket) == ticket_; });
  return has_ended ? ticket_ + 1 : as_reported(tickets[0]);
}

std::optional<uint64_t> EnqueuedKernel::find_room(uint64_t bytes, Waiter& waiter) {
  if (const std::optional<uint64_t> offset = free_.take(bytes)) return offset;
  while (true) {
    const uint64_t unfinished = first_unfinished();
    for (auto entry = stored_.begin(); entry != stored_.end();) {
      const bool is_over = entry->second.last_ticket < unfinished;
      if (is_over) free_.give_back(entry->second.offset, room_for(entry->first.size()));
      entry = is_over ? stored_.erase(entry) : std::next(entry);
    }
    const std::optional<uint64_t> offset = free_.take(bytes);
    if (offset || unfinished > ticket_) return offset;
    // For half of what is queued, so that the sweep is paid for and the GPU keeps busy.
    waiter.wait_until([&] { return first_unfinished() > (unfinished + ticket_) / 2; },
                      [] { return true; });
  }
}

const EnqueuedKernel::Stored* EnqueuedKernel::store(const std::vector<char>& bytes, uint64_t ticket,
                                                    Waiter& waiter) {
  auto found = stored_.find({bytes.data(), bytes.size()});
  if (found == stored_.end()) {
    const std::optional<uint64_t> offset = find_room(room_for(bytes.size()), waiter);
    if (!offset) return nullptr;
    char* copy = pinned_.address() + kStoreAt + *offset;
    std::memcpy(copy, bytes.data(), bytes.size());
    found =
        stored_.emplace(std::string_view(copy, bytes.size()), Stored{*offset, ++serials_, 0}).first;
  }
  found->second.last_ticket = std::max(found->second.last_ticket, ticket);
  return &found->second;
}

const char* EnqueuedKernel::keep_for_good(const std::vector<char>& bytes, Waiter& waiter) {
  // A quarter stays for the calls that are not captured, which no rank may refuse.
  const bool is_new = [&] {
    const auto found = stored_.find({bytes.data(), bytes.size()});
    return found == stored_.end() || found->second.last_ticket != kForGood;
  }();
  if (is_new && kept_for_good_ + room_for(bytes.size()) > kStoreBytes / 4 * 3) return nullptr;
  const Stored* stored = store(bytes, kForGood, waiter);
  if (stored == nullptr) return nullptr;
  if (is_new) kept_for_good_ += room_for(bytes.size());
  return for_kernels_ + kStoreAt + stored->offset;
}

bool EnqueuedKernel::prepare(const std::vector<char>& device_plan, unsigned blocks, bool captured,
                             Waiter& waiter) {
  if (captured && keep_for_good(device_plan, waiter) == nullptr) return false;
  const Stored* stored = store(device_plan, ticket_ + 1, waiter);
  if (stored == nullptr) return false;
  device_plan_ = *stored;
  plan_bytes_ = device_plan.size();
  blocks_ = blocks;
  is_captured_ = captured;
  return true;
}

void EnqueuedKernel::launch(RunParameters parameters, Handle stream) {
  auto* for_kernels = reinterpret_cast<Words*>(for_kernels_);
  parameters.parking.reports = for_kernels->tickets;
  parameters.parking.patience = device_.ticks_in(parameters.parking.patience);
  parameters.device_plan = for_kernels_ + kStoreAt + device_plan_.offset;
  parameters.keep = signal_pad_ + Enqueued::kPlansAt +
                    device_plan_.serial % Enqueued::kPlans * DevicePlan::kMaxBytes;
  parameters.plan_bytes = plan_bytes_;
  Enqueued& enqueued = parameters.enqueued;
  enqueued.signal_pad = signal_pad_;
  enqueued.watch = &for_kernels->watch;
  enqueued.serial = device_plan_.serial;
  enqueued.ticket = is_captured_ ? 0 : ticket_ + 1;
  device_.require_success(device_.context().launch(
      {device_.function(Entry::run), &parameters, sizeof parameters, blocks_}, stream));
  if (is_captured_ || !enqueued.is_last) return;
  ++ticket_;
  blocks_of_ticket_ = blocks_;
}

uint64_t EnqueuedKernel::stall() const {
  uint64_t all = 0;
  for (const uint64_t& stall : words().watch.stalls) {
    if (const uint64_t mark = as_reported(stall); mark != 0) all = mix(all, mark) | 1U;
  }
  return all;
}

uint32_t EnqueuedKernel::absent() const {
  uint32_t members = 0;
  for (unsigned member = 0; member < DevicePlan::kMaxMembers; ++member)
    members |= static_cast<uint32_t>(as_reported(words().watch.absent[member])) << member;
  return members;
}

}  // namespace convoy::gpu
