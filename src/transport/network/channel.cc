#include "transport/network/channel.h"

#include <chrono>
#include <thread>

#include "base/immortal.h"

namespace convoy::transport {
namespace {

using Clock = std::chrono::steady_clock;

struct TakenPorts {
  std::mutex mutex;
  std::set<int> numbers;
  int last = 0;
};

}  // namespace

Port::Port() {
  auto& taken = immortal<TakenPorts>();
  const std::lock_guard lock(taken.mutex);
  for (int tries = 0; tries < kMax && number_ == 0; ++tries) {
    taken.last = taken.last % kMax + 1;
    if (taken.numbers.insert(taken.last).second) number_ = taken.last;
  }
}

Port::~Port() {
  auto& taken = immortal<TakenPorts>();
  const std::lock_guard lock(taken.mutex);
  taken.numbers.erase(number_);
}

Channel::Channel(Network& network, Port port, std::vector<Address> ranks,
                 gpu::Vendors device_memory)
    : network_(network),
      port_(std::move(port)),
      own_port_(port_.number()),
      ranks_(std::move(ranks)),
      device_memory_(device_memory) {}

bool Channel::has_stale_messages(Network& network, int port) {
  network.progress();
  for (int topic = 0; tag(port, topic) <= trial_tag(port, true); ++topic) {
    if (network.probe(tag(port, topic))) return true;
  }
  return false;
}

Message Channel::send(int rank, int topic, const void* data, uint64_t bytes,
                      const Registration* memory) {
  return network_.send(ranks_[rank].world_rank, tag(ranks_[rank].port, topic), data, bytes, memory);
}

Message Channel::receive(int rank, int topic, void* data, uint64_t bytes,
                         const Registration* memory) {
  return network_.receive(ranks_[rank].world_rank, tag(own_port_, topic), data, bytes, memory);
}

bool Channel::complete(std::vector<Message>& messages) {
  while (!messages.empty() && network_.is_complete(messages.back())) messages.pop_back();
  return messages.empty();
}

void Channel::drop(std::vector<Message>& messages) {
  for (Message& message : messages) network_.drop(message);
  messages.clear();
}

void Channel::abandon(bool they_know) {
  const bool again = port_.number() == 0;
  port_.retire();
  if (they_know || again) return;
  static constexpr char kNothing = 0;
  std::vector<Message> notices;
  for (int rank = 0; rank < static_cast<int>(ranks_.size()); ++rank) {
    if (!ranks_[rank].remote) continue;
    try {
      notices.push_back(send(rank, kFailureTopic, &kNothing, 0));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): that rank may be what failed
    }
  }
  // What has not left by then does so in the background.
  const auto deadline = Clock::now() + std::chrono::milliseconds(200);
  while (!notices.empty() && Clock::now() < deadline) {
    try {
      network_.progress();
      if (!complete(notices)) std::this_thread::yield();
    } catch (const Error&) {
      network_.drop(notices.back());
      notices.pop_back();
    }
  }
  drop(notices);
}

std::optional<int> Channel::probe(int topic) {
  const std::optional<int> world_rank = network_.probe(tag(own_port_, topic));
  if (!world_rank) return std::nullopt;
  const auto found = std::find_if(ranks_.begin(), ranks_.end(), [&](const Address& rank) {
    return rank.world_rank == *world_rank;
  });
  return static_cast<int>(found - ranks_.begin());
}

}  // namespace convoy::transport
