#include "bootstrap/network_trial.h"

#include <numeric>

#include "base/immortal.h"
#include "base/settings.h"
#include "transport/network/channel.h"

namespace convoy {
namespace {

int patience() {
  constexpr int kUsualPatience = 30;
  return settings().timeout.count > 0 ? settings().timeout.count : kUsualPatience;
}

std::set<int> targets_of(int rank, const coll::Cluster& cluster) {
  const int next = (cluster.node_of(rank) + 1) % cluster.nodes();
  const int index = cluster.index_of(rank);
  return {cluster.member(next, index % cluster.size_of(next)),
          cluster.member(next, (index + 1) % cluster.size_of(next))};
}

std::vector<uint64_t> pattern_of(const PeerInfo& sender) {
  std::vector<uint64_t> words(NetworkTrial::kBytes / sizeof(uint64_t));
  std::iota(words.begin(), words.end(),
            uint64_t{1} * sender.world_rank << 32U | uint64_t{1} * sender.port << 16U);
  return words;
}

}  // namespace

void NetworkTrial::Passed::add(const NetworkTrial& trial, gpu::Vendors offered) {
  const std::lock_guard lock(mutex_);
  for (const PeerInfo& target : trial.targets_)
    targets_.emplace(&trial.network_, offered, target.world_rank);
}

bool NetworkTrial::Passed::has(const NetworkTrial& trial, gpu::Vendors offered) {
  const std::lock_guard lock(mutex_);
  return std::all_of(trial.targets_.begin(), trial.targets_.end(), [&](const PeerInfo& target) {
    return targets_.count({&trial.network_, offered, target.world_rank}) > 0;
  });
}

NetworkTrial::NetworkTrial(transport::Network& network, transport::Network& over_mpi, int rank,
                           const Placement& placement)
    : network_(network), over_mpi_(over_mpi), own_(placement.peers[rank]) {
  const coll::Cluster& cluster = *placement.cluster;
  const std::vector<PeerInfo>& peers = placement.peers;
  for (const int target : targets_of(rank, cluster)) targets_.push_back(peers[target]);
  const int previous = wrap(cluster.node_of(rank) - 1, cluster.nodes());
  for (int i = 0; i < cluster.size_of(previous); ++i) {
    const int source = cluster.member(previous, i);
    if (targets_of(source, cluster).count(rank) > 0) sources_.push_back(peers[source]);
  }
}

// It goes on after a wrong message, so that only a rank that has seen the fault names one.
std::string NetworkTrial::run(uint64_t bytes, gpu::Lease scratch) const {
  using Words = std::vector<uint64_t>;
  auto host = std::make_unique<std::array<Words, 2>>(
      std::array{pattern_of(own_), Words(pattern_of(own_).size())});
  auto& [sent, received] = *host;
  char* out = scratch ? transport::address_of(scratch) : reinterpret_cast<char*>(sent.data());
  char* in = scratch ? out + kBytes : reinterpret_cast<char*>(received.data());
  const transport::Registration* registration =
      scratch ? scratch.slab<transport::DeviceSlab>().registration_with(network_) : nullptr;
  ProbingWaiter waiter(over_mpi_, patience());
  const auto copy = [&](void* to, const void* from) {
    const gpu::QueueLease queue = scratch.slab<gpu::Slab>().device.lease_queue();
    queue->copy(to, from, kBytes);
    queue->drain(waiter);
  };
  const auto complete = [&](transport::Message& message) {
    try {
      waiter.wait_until([&] {
        network_.progress();
        return network_.is_complete(message);
      });
    } catch (const TimedOut&) {
      fail("rank ", message.peer, " of MPI_COMM_WORLD has not answered in ", patience(), " s");
    }
  };
  const auto tag_of = [&](const PeerInfo& peer) {
    return transport::Channel::trial_tag(peer.port, bytes > 0);
  };
  std::vector<transport::Message> messages;
  std::string flaw;
  try {
    if (scratch) copy(out, sent.data());
    for (const PeerInfo& target : targets_)
      messages.push_back(
          network_.send(target.world_rank, tag_of(target), out, bytes, registration));
    for (const PeerInfo& source : sources_) {
      messages.push_back(
          network_.receive(source.world_rank, tag_of(own_), in, bytes, registration));
      complete(messages.back());
      if (scratch) copy(received.data(), in);
      if (bytes > 0 && received != pattern_of(source))
        flaw = text("what rank ", source.world_rank, " of MPI_COMM_WORLD sent has arrived spoilt");
    }
    for (transport::Message& message : messages) complete(message);
    return flaw;
  } catch (const Error& error) {
    for (transport::Message& message : messages) network_.drop(message);
    // The network may yet touch them.
    scratch.withhold();
    leave_allocated(std::move(host));
    return error.what();
  }
}

}  // namespace convoy
