#include "engine/enqueue/queue_proxy.h"

#include <set>

#include "base/bytes.h"

namespace convoy::engine {
namespace {

constexpr int kCreditTopic = transport::Channel::queue_topic(gpu::QueuedMessage::kMaxPending + 1);

struct ScheduleHeader {
  uint64_t rounds;
  uint64_t lane_bytes;
  uint64_t stride;
  uint64_t passes;
  uint64_t part_bytes;
  uint64_t pass_bytes;
  uint32_t steps;
  uint32_t receives;
  uint32_t sends;
  uint32_t is_one_way;  // some rank may finish before another has begun
};

}  // namespace

QueueProxy::QueueProxy(transport::Team& team, gpu::Device& device, gpu::EnqueuedKernel& kernel,
                       const Room& room)
    : channel_(*team.channel()),
      kernel_(kernel),
      words_(device, sizeof(Words)),
      words_for_kernels_(gpu::address_for_kernels(device, words_.address())),
      buffers_at_(room.slots),
      collective_(channel_) {
  std::memset(words_.address(), 0, sizeof(Words));
  take_memory(team.peers().device_memory, device, room.slots + room.buffers);
  NetBuffer buffers = net_;
  buffers.for_network += buffers_at_;
  messages_.emplace(channel_, words().messages.flags, buffers, kernel.too_long());
}

void QueueProxy::take_memory(transport::DevicePool& pool, gpu::Device& device, uint64_t bytes) {
  if (channel_.moves_memory_of(device.vendor()) && device.facts().sees_writes_of_cards)
    on_device_ = pool.take(device, bytes, bytes).value;
  const transport::Registration* registration =
      on_device_ ? on_device_.slab<transport::DeviceSlab>().registration_with(channel_.network())
                 : nullptr;
  if (registration != nullptr) {
    net_ = {transport::address_of(on_device_), transport::address_of(on_device_), registration};
    return;
  }
  on_device_ = {};
  char* host = on_host_.emplace(device, bytes).address();
  net_ = {gpu::address_for_kernels(device, host), host};
}

void QueueProxy::append_schedule(const Plan& plan, std::vector<char>& device_plan) {
  using C = coll::Collective;
  const coll::Schedule& s = plan.schedule;
  const C kind = plan.problem.collective;
  const bool is_one_way = kind != C::allreduce && kind != C::allgather && kind != C::alltoall &&
                          kind != C::reduce_scatter_block;
  const ScheduleHeader header{s.rounds,
                              s.lane_bytes,
                              s.stride,
                              s.passes,
                              s.part_bytes,
                              s.pass_bytes,
                              static_cast<uint32_t>(s.steps.size()),
                              static_cast<uint32_t>(s.receives.size()),
                              static_cast<uint32_t>(s.sends.size()),
                              is_one_way ? 1U : 0U};
  append(device_plan, &header, 1);
  append(device_plan, s.steps.data(), s.steps.size());
  append(device_plan, s.receives.data(), s.receives.size());
  append(device_plan, s.sends.data(), s.sends.size());
}

void QueueProxy::describe_in(gpu::RunParameters& parameters) const {
  auto* for_kernels = reinterpret_cast<Words*>(words_for_kernels_);
  parameters.proxy = &for_kernels->collectives;
  parameters.messages.proxy = &for_kernels->messages;
  parameters.messages.net_buffers = net_.for_queue + buffers_at_;
}

bool QueueProxy::hear_of_messages() {
  gpu::ProxyMailbox& mailbox = words().messages;
  const uint64_t launch = __atomic_load_n(&mailbox.announced, __ATOMIC_ACQUIRE);
  if (launch == mailbox.acknowledged) return false;
  const auto* table = reinterpret_cast<const gpu::QueuedMessage*>(kernel_.stored_at(mailbox.table));
  for (const gpu::QueuedMessage& message :
       coll::View<gpu::QueuedMessage>{table, table + mailbox.count}) {
    if (message.age == 0 && message.is(gpu::QueuedMessage::kRemote))
      messages_->add(message, launch);
  }
  __atomic_store_n(&mailbox.acknowledged, launch, __ATOMIC_RELEASE);
  return true;
}

bool QueueProxy::hear_of_collective() {
  const uint32_t epoch = gpu::Enqueued::epoch_after(calls_);
  const uint64_t announced = __atomic_load_n(&words().collectives.announced, __ATOMIC_ACQUIRE);
  if (announced >> 32U != epoch) return false;
  ++calls_;
  const char* stored = kernel_.stored_at(announced);
  const auto& plan = *reinterpret_cast<const gpu::DevicePlan*>(stored);
  device_plan_.assign(stored, stored + sizeof plan + plan.steps * sizeof(gpu::DevicePlan::Step));
  ScheduleHeader header{};
  stored = extract(stored + plan.bytes, &header, 1);
  schedule_.rounds = header.rounds;
  schedule_.lane_bytes = header.lane_bytes;
  schedule_.stride = header.stride;
  schedule_.passes = header.passes;
  schedule_.part_bytes = header.part_bytes;
  schedule_.pass_bytes = header.pass_bytes;
  const auto take = [&](auto& list, size_t count) {
    list.resize(count);
    stored = extract(stored, list.data(), count);
  };
  take(schedule_.steps, header.steps);
  take(schedule_.receives, header.receives);
  take(schedule_.sends, header.sends);

  earlier_credits_.swap(credits_);
  if (header.is_one_way != 0) trade_credits();
  collective_.start(*reinterpret_cast<const gpu::DevicePlan*>(device_plan_.data()), schedule_, net_,
                    words().collectives, epoch);
  is_running_ = true;
  return true;
}

// A root would otherwise run ahead without bound, and its messages pile up at the others. So it
// sends only once those that it sent to in the call before have begun that.
void QueueProxy::trade_credits() {
  static char nothing = 0;
  const auto ranks_of = [](const std::vector<coll::Transfer>& transfers) {
    std::set<int> ranks;
    for (const coll::Transfer& transfer : transfers) ranks.insert(transfer.rank);
    return ranks;
  };
  for (const int rank : ranks_of(schedule_.sends))
    credits_.push_back(channel_.receive(rank, kCreditTopic, &nothing, 0));
  for (const int rank : ranks_of(schedule_.receives))
    credits_.push_back(channel_.send(rank, kCreditTopic, &nothing, 0));
}

bool QueueProxy::advance_collective() {
  channel_.complete(credits_);
  if (!is_running_) return hear_of_collective();
  if (!channel_.complete(earlier_credits_)) return false;
  const bool moved = collective_.advance();
  is_running_ = !collective_.done();
  return moved || !is_running_;
}

bool QueueProxy::take_steps(bool /*is_awaited*/) {
  // About as long as a program may compute between two steps, and still mind a nap.
  constexpr double kAlertSeconds = 0.1;
  if (!has_stopped_ && kernel_.is_aborted()) drop_all();
  expects_work_ = false;
  if (has_stopped_) return false;
  try {
    channel_.network().progress();
    bool moved = hear_of_messages();
    moved |= messages_->advance();
    moved |= advance_collective();
    if (moved) since_work_ = {};
    expects_work_ = since_work_.seconds() < kAlertSeconds;
    return moved;
  } catch (const std::exception& error) {
    watchdog_->fail_now(error.what());
    drop_all();
    return true;
  }
}

void QueueProxy::drop_all() {
  if (std::exchange(has_stopped_, true) || !has_work()) return;
  has_dropped_ = true;
  messages_->drop_all();
  collective_.drop_all();
  channel_.drop(credits_);
  channel_.drop(earlier_credits_);
}

bool QueueProxy::expects_work() const { return expects_work_; }

void QueueProxy::give_up(const std::string& /*cause*/) { stop(); }

bool QueueProxy::is_idle() {
  const std::lock_guard lock(mutex_);
  return has_stopped_ || !has_work();
}

bool QueueProxy::stop() {
  const std::lock_guard lock(mutex_);
  drop_all();
  return !has_dropped_;
}

}  // namespace convoy::engine
