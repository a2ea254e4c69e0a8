#include "mpi/bootstrap/network_trial.h"

#include <numeric>
#include <set>

#include "base/settings.h"
#include "mpi/bootstrap/world.h"

namespace convoy::mpi {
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

NetworkTrial::NetworkTrial(transport::Network& network, int rank, const coll::Cluster& cluster,
                           const std::vector<PeerInfo>& peers)
    : network_(network), own_(peers[rank]) {
  for (const int target : targets_of(rank, cluster)) targets_.push_back(peers[target]);
  const int previous = wrap(cluster.node_of(rank) - 1, cluster.nodes());
  for (int i = 0; i < cluster.size_of(previous); ++i) {
    const int source = cluster.member(previous, i);
    if (targets_of(source, cluster).count(rank) > 0) sources_.push_back(peers[source]);
  }
}

// It goes on after a wrong message, so that only a rank that has seen the fault names one.
void NetworkTrial::exchange(const Buffers& buffers,
                            FunctionRef<void(const PeerInfo&, Waiter&)> examine) const {
  MpiWaiter waiter(patience());
  const auto tag_of = [&](const PeerInfo& peer) {
    return transport::Channel::trial_tag(peer.port, buffers.bytes > 0);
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
  std::vector<transport::Message> messages;
  try {
    for (const PeerInfo& target : targets_) {
      messages.push_back(network_.send(target.world_rank, tag_of(target), buffers.out,
                                       buffers.bytes, buffers.registration));
    }
    for (const PeerInfo& source : sources_) {
      messages.push_back(network_.receive(source.world_rank, tag_of(own_), buffers.in,
                                          buffers.bytes, buffers.registration));
      complete(messages.back());
      examine(source, waiter);
    }
    for (transport::Message& message : messages) complete(message);
  } catch (const Error&) {
    for (transport::Message& message : messages) network_.drop(message);
    throw;
  }
}

std::string NetworkTrial::of_links() const {
  static char nothing = 0;
  try {
    exchange({&nothing, &nothing, 0, nullptr}, [](const PeerInfo&, Waiter&) {});
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

std::string NetworkTrial::of_device_memory(gpu::Chunk scratch) const {
  struct OnHost {
    std::vector<uint64_t> out;
    std::vector<uint64_t> in;
  };
  auto host = std::make_unique<OnHost>(OnHost{pattern_of(own_), pattern_of(own_)});
  Buffers buffers{reinterpret_cast<char*>(host->out.data()),
                  reinterpret_cast<char*>(host->in.data()), kBytes, nullptr};
  const auto copy = [&](void* to, const void* from, Waiter& waiter) {
    const gpu::QueueLease queue = scratch.slab<gpu::Slab>().device.lease_queue();
    queue->copy(to, from, kBytes);
    queue->drain(waiter);
  };
  std::string flaw;
  try {
    if (scratch) {
      char* start = transport::address_of(scratch);
      buffers = {start, start + kBytes, kBytes,
                 scratch.slab<transport::ScratchSlab>().registration_with(network_)};
      MpiWaiter waiter(patience());
      copy(start, host->out.data(), waiter);
    }
    exchange(buffers, [&](const PeerInfo& source, Waiter& waiter) {
      if (scratch) copy(host->in.data(), buffers.in, waiter);
      if (host->in != pattern_of(source))
        flaw = text("what rank ", source.world_rank, " of MPI_COMM_WORLD sent has arrived spoilt");
    });
    return flaw;
  } catch (const Error& error) {
    // The network may yet touch them.
    scratch.withhold();
    static_cast<void>(host.release());  // NOLINT(bugprone-unused-return-value)
    return error.what();
  }
}

}  // namespace convoy::mpi
