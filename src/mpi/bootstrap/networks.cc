#include "mpi/bootstrap/networks.h"

#include <algorithm>

#include "base/settings.h"
#include "mpi/bootstrap/mpi_network.h"
#include "mpi/bootstrap/network_trial.h"
#include "mpi/bootstrap/world.h"
#include "mpi/pmpi/awareness.h"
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

}  // namespace

Networks::Networks(MPI_Comm own, const transport::Ucx::Job& job)
    : job_(job), over_mpi_(network_over(own)) {}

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

bool Networks::must_know_gpu() const {
  if (settings().network == NetworkChoice::mpi || ucx_in_use_ != nullptr) return false;
  const topology::Fabrics fabrics = topology::own_machine().fabrics();
  return is_driven_by_ucx(fabrics.fastest()) && fabrics.of(fabrics.fastest()).count > 1;
}

bool Networks::agree_on_ucx(const OutOfBand& ranks, const Placement& placement) {
  const topology::Fabric fabric = placement.fabric;
  const bool automatic = settings().network == NetworkChoice::automatic;
  const bool has_fabric = fabric != topology::Fabric::tcp;
  if (settings().network == NetworkChoice::mpi ||
      (automatic && has_fabric && !is_driven_by_ucx(fabric)))
    return false;
  std::call_once(ucx_tried_, [&] {
    const topology::Machine machine = topology::own_machine();
    const topology::Nic* nic = is_driven_by_ucx(fabric)
                                   ? machine.nic_for(placement.peers[ranks.rank()].gpu, fabric)
                                   : nullptr;
    ucx_ = transport::Ucx::start(job_, nic != nullptr ? text(nic->name, ":", nic->port) : "");
  });
  if (!ucx_works_for_all(ranks, ucx_.refusal)) return false;

  transport::Ucx& ucx = *ucx_.value;
  const std::vector<PeerInfo>& peers = placement.peers;
  const bool outrun = automatic && has_fabric && !ucx.facts().beyond_tcp;
  const bool knows_all = std::all_of(
      peers.begin(), peers.end(), [&](const PeerInfo& peer) { return ucx.knows(peer.world_rank); });
  struct {
    int64_t usable;
    int64_t introduced;
  } everywhere{outrun || ucx_has_failed_ ? 0 : 1, knows_all ? 1 : 0};
  ranks.combine(MPI_MIN, everywhere);
  if (everywhere.usable == 0) return false;
  ucx_in_use_ = &ucx;
  if (everywhere.introduced == 0) {
    std::vector<std::string> workers = ranks.gather_strings(ucx.facts().address);
    for (size_t i = 0; i < peers.size(); ++i)
      ucx.introduce(peers[i].world_rank, std::move(workers[i]));
  }
  return true;
}

// Without GPUDirect, both networks make many small synchronous copies.
bool Networks::should_get_device_memory(const transport::Network& network, topology::Fabric fabric,
                                        const gpu::Device& device) const {
  const bool over_ucx = &network != over_mpi_.get();
  const bool takes_it = over_ucx ? (ucx_.value->facts().device_memory & only(device.vendor())) != 0
                                 : mpi_is_aware_of(device.vendor());
  if (!takes_it || device_memory_has_failed_) return false;
  if (settings().gpudirect != Override::automatic) return settings().gpudirect == Override::yes;
  if (fabric == topology::Fabric::tcp || (over_ucx && !ucx_.value->facts().beyond_tcp))
    return false;
  // The drivers of the other fabrics reach a GPU by means of their own.
  if (is_driven_by_ucx(fabric) && !device.facts().has_gpudirect) return false;
  const topology::Machine machine = topology::own_machine();
  const topology::Nic* nic = machine.nic_for(device.bus(), fabric);
  return nic == nullptr ||
         path_between(machine.gpu_at(device.bus())->spot, nic->spot) != topology::Path::sockets;
}

std::optional<gpu::Vendors> Networks::try_out(transport::Network& network, const OutOfBand& ranks,
                                              const Placement& placement, gpu::Device* device) {
  gpu::Chunk scratch;
  if (device != nullptr && should_get_device_memory(network, placement.fabric, *device)) {
    constexpr uint64_t kBytes = 2 * NetworkTrial::kBytes;
    scratch = World::get()->resources().peer_memory.scratch.take(*device, kBytes, kBytes).value;
    if (scratch && scratch.slab<transport::ScratchSlab>().registration_with(network) == nullptr)
      scratch = {};
  }
  const gpu::Vendors offered = scratch ? only(device->vendor()) : 0;
  const NetworkTrial trial(network, ranks.rank(), *placement.cluster, placement.peers);
  // Another rank may be waiting out its trial, for as long as the time-out.
  MpiWaiter waiter(2 * settings().timeout.count);
  const OutOfBand after_trial = settings().timeout.count > 0 ? ranks.with(waiter) : ranks;
  std::string flaw;
  const bool tried = !ranks.all(offered == 0);
  if (tried) {
    flaw = trial.of_device_memory(std::move(scratch));
    if (after_trial.all(flaw.empty())) return offered;
  }
  // If this fails too, then GPUs were not the cause.
  if (&network != over_mpi_.get() && !ucx_works_for_all(after_trial, trial.of_links()))
    return std::nullopt;
  if (!tried) return 0;
  device_memory_has_failed_ = true;
  ranks.nobody_complains(flaw.empty()
                             ? ""
                             : text("the network cannot move device memory (", flaw,
                                    "); data between nodes goes through pinned memory. Set "
                                    "CONVOY_GPUDIRECT=no if that is as it should be."));
  return 0;
}

std::unique_ptr<Channel> Networks::connect(const OutOfBand& ranks, const Placement& placement,
                                           gpu::Device* device, transport::Port port) {
  std::vector<Channel::Address> addresses(ranks.size());
  for (int other = 0; other < ranks.size(); ++other) {
    addresses[other] = {placement.peers[other].world_rank, placement.peers[other].port,
                        !placement.cluster->share_a_node(ranks.rank(), other)};
  }
  const auto channel_over = [&](transport::Network& network) -> std::unique_ptr<Channel> {
    const std::optional<gpu::Vendors> device_memory = try_out(network, ranks, placement, device);
    if (!device_memory) return nullptr;
    return std::make_unique<Channel>(network, std::move(port), std::move(addresses),
                                     *device_memory);
  };
  if (agree_on_ucx(ranks, placement)) {
    if (auto channel = channel_over(*ucx_.value)) return channel;
    ucx_has_failed_ = true;
  }
  return channel_over(*over_mpi_);
}

}  // namespace convoy::mpi
