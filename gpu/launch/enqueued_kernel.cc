#include "gpu/launch/enqueued_kernel.h"

#include <cstring>

namespace convoy::gpu {
namespace {

uint64_t as_reported(const uint64_t& word) { return __atomic_load_n(&word, __ATOMIC_ACQUIRE); }
uint64_t room_for(uint64_t bytes) { return round_up(bytes, kCacheLine); }
std::optional<QueuedMessage> message_in(uint64_t summary) {
  return summary == 0 ? std::nullopt : std::optional(QueuedMessage::from_summary(summary));
}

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

const EnqueuedKernel::Stored* EnqueuedKernel::store_for_good(const std::vector<char>& bytes,
                                                             Waiter& waiter) {
  // A quarter stays for the calls that are not captured, which no rank may refuse.
  const bool is_new = [&] {
    const auto found = stored_.find({bytes.data(), bytes.size()});
    return found == stored_.end() || found->second.last_ticket != kForGood;
  }();
  if (is_new && kept_for_good_ + room_for(bytes.size()) > kStoreBytes / 4 * 3) return nullptr;
  const Stored* stored = store(bytes, kForGood, waiter);
  if (stored != nullptr && is_new) kept_for_good_ += room_for(bytes.size());
  return stored;
}

const char* EnqueuedKernel::keep_for_good(const std::vector<char>& bytes, Waiter& waiter) {
  const Stored* stored = store_for_good(bytes, waiter);
  return stored == nullptr ? nullptr : for_kernels_ + kStoreAt + stored->offset;
}

bool EnqueuedKernel::launch(RunParameters parameters, unsigned blocks,
                            const std::vector<char>& device_plan, const std::vector<char>& table,
                            Target target, Waiter& waiter) {
  const auto keep = [&](const std::vector<char>& bytes) {
    return target.is_captured ? store_for_good(bytes, waiter) : store(bytes, ticket_ + 1, waiter);
  };
  Enqueued& enqueued = parameters.enqueued;
  if (!device_plan.empty()) {
    const Stored* plan = keep(device_plan);
    if (plan == nullptr) return false;
    parameters.device_plan = for_kernels_ + kStoreAt + plan->offset;
    enqueued.serial = plan->serial;
    if (parameters.plan_bytes <= DevicePlan::kMaxBytes)
      parameters.keep = signal_pad_ + Enqueued::kPlansAt +
                        plan->serial % Enqueued::kPlans * DevicePlan::kMaxBytes;
  }
  if (!table.empty()) {
    const Stored* messages = keep(table);
    if (messages == nullptr) return false;
    parameters.messages.table =
        reinterpret_cast<QueuedMessage*>(for_kernels_ + kStoreAt + messages->offset);
  }
  auto* for_kernels = reinterpret_cast<Words*>(for_kernels_);
  parameters.parking.reports = for_kernels->tickets;
  parameters.parking.patience = device_.ticks_in(parameters.parking.patience);
  enqueued.signal_pad = signal_pad_;
  enqueued.watch = &for_kernels->watch;
  enqueued.ticket = target.is_captured ? 0 : ticket_ + 1;
  device_.launch_while_current(
      {device_.function(Entry::run), &parameters, sizeof parameters, blocks}, target.stream);
  if (target.is_captured) return true;
  ++ticket_;
  blocks_of_ticket_ = blocks;
  return true;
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

std::optional<QueuedMessage> EnqueuedKernel::take_awaited() {
  return message_in(__atomic_exchange_n(&words().watch.awaited, 0, __ATOMIC_ACQUIRE));
}

std::optional<QueuedMessage> EnqueuedKernel::too_short_receive() const {
  return message_in(as_reported(words().watch.too_long));
}

bool EnqueuedKernel::is_out_of_turn() const { return as_reported(words().watch.out_of_turn) != 0; }
bool EnqueuedKernel::is_aborted() const { return as_reported(words().watch.abort) != 0; }

}  // namespace convoy::gpu
