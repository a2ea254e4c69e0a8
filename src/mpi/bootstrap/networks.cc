#include "mpi/bootstrap/networks.h"

#include <array>

#include "base/settings.h"
#include "mpi/bootstrap/mpi_network.h"
#include "mpi/bootstrap/world.h"
#include "topology/discovery.h"

namespace convoy::mpi {
namespace {

using transport::Channel;

// Collective. The cause is empty where all is well.
bool ucx_works_for_all(const OutOfBand& ranks, const std::string& cause) {
  return ranks.nobody_complains(
      cause.empty()
          ? ""
          : text("cannot use UCX (", cause,
                 "); data between nodes goes through MPI, and nonblocking collectives are staged."
                 " Set CONVOY_NETWORK=mpi if that is as it should be."));
}

// Each rank sends a word to one on the next node. UCX may start well and yet reach nobody, say for
// a firewall, and once data moves it is too late to step down. Returns what went wrong, or nothing.
std::string try_out(transport::Network& network, int rank, const coll::Cluster& cluster,
                    const std::vector<PeerInfo>& peers) {
  constexpr int kUsualPatience = 30;
  const int patience = settings().timeout.count > 0 ? settings().timeout.count : kUsualPatience;
  MpiWaiter waiter(patience);
  const int node = cluster.node_of(rank);
  const int next = (node + 1) % cluster.nodes();
  const int previous = wrap(node - 1, cluster.nodes());
  static char nothing = 0;
  std::vector<transport::Message> messages;
  try {
    const PeerInfo& target =
        peers[cluster.member(next, cluster.index_of(rank) % cluster.size_of(next))];
    messages.push_back(
        network.send(target.world_rank, Channel::greeting_tag(target.port), &nothing, 0, nullptr));
    for (int i = cluster.index_of(rank); i < cluster.size_of(previous);
         i += cluster.size_of(node)) {
      messages.push_back(network.receive(peers[cluster.member(previous, i)].world_rank,
                                         Channel::greeting_tag(peers[rank].port), &nothing, 0,
                                         nullptr));
    }
    for (transport::Message& message : messages) {
      try {
        waiter.wait_until([&] {
          network.progress();
          return network.is_complete(message);
        });
      } catch (const TimedOut&) {
        fail("rank ", message.peer, " of MPI_COMM_WORLD has not answered in ", patience, " s");
      }
    }
    return {};
  } catch (const Error& error) {
    for (transport::Message& message : messages) network.drop(message);
    return error.what();
  }
}

}  // namespace

Networks::Networks(MPI_Comm own, int world_rank)
    : world_rank_(world_rank), over_mpi_(network_over(own)) {}

transport::Port Networks::take_port() {
  while (true) {
    transport::Port port;
    const auto is_stale_on = [&](transport::Network* network) {
      return network != nullptr && Channel::has_stale_messages(*network, port.number());
    };
    if (port.number() == 0 || !(is_stale_on(over_mpi_.get()) || is_stale_on(ucx_in_use_)))
      return port;
    port.retire();
  }
}

transport::Ucx* Networks::ucx(gpu::BusId gpu) {
  std::call_once(ucx_tried_, [&] {
    const topology::Machine machine = topology::own_machine();
    const topology::Nic* nic = machine.nic_for(gpu);
    ucx_ = transport::Ucx::start(world_rank_, nic != nullptr && nic->fabric ? nic->name : "");
  });
  return ucx_.value.get();
}

bool Networks::agree_on_ucx(const OutOfBand& ranks, gpu::BusId gpu, gpu::Vendors& device_memory) {
  if (settings().network == NetworkChoice::mpi) return false;
  const transport::Ucx* own = ucx(gpu);
  if (!ucx_works_for_all(ranks, ucx_.refusal)) return false;
  const bool outrun = settings().network == NetworkChoice::automatic && !own->facts().beyond_tcp &&
                      topology::own_machine().has_fabric();
  std::array<int64_t, 2> everywhere = {outrun || ucx_has_failed_ ? 0 : 1,
                                       own->facts().device_memory};
  ranks.combine(MPI_BAND, everywhere);
  device_memory = static_cast<gpu::Vendors>(everywhere[1]);
  return everywhere[0] != 0;
}

std::unique_ptr<Channel> Networks::connect(const OutOfBand& ranks, const coll::Cluster& cluster,
                                           const std::vector<PeerInfo>& peers,
                                           transport::Port port) {
  const int rank = ranks.rank();
  std::vector<Channel::Address> addresses(peers.size());
  for (int other = 0; other < cluster.ranks(); ++other) {
    addresses[other] = {peers[other].world_rank, peers[other].port,
                        !cluster.share_a_node(rank, other)};
  }
  gpu::Vendors device_memory = 0;
  if (agree_on_ucx(ranks, peers[rank].gpu, device_memory)) {
    ucx_in_use_ = ucx_.value.get();
    const std::vector<std::string> workers = ranks.gather_strings(ucx_.value->facts().address);
    for (size_t i = 0; i < peers.size(); ++i)
      ucx_.value->introduce(peers[i].world_rank, workers[i]);
    if (ucx_works_for_all(ranks, try_out(*ucx_.value, rank, cluster, peers))) {
      return std::make_unique<Channel>(*ucx_.value, std::move(port), addresses, device_memory);
    }
    ucx_has_failed_ = true;
  }
  return std::make_unique<Channel>(*over_mpi_, std::move(port), addresses, 0);
}

}  // namespace convoy::mpi
