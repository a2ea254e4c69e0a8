#include "bootstrap/networks.h"

#include <algorithm>

#include "topology/discovery.h"

namespace convoy {
namespace {

using transport::Channel;

// Collective. The cause is empty where all is well.
bool ucx_works_for_all(const Bootstrap& ranks, const std::string& cause) {
  return ranks.all_succeed(
      cause.empty()
          ? ""
          : text("cannot use UCX (", cause,
                 "); data between nodes goes through MPI, and nonblocking collectives are staged."
                 " Set CONVOY_NETWORK=mpi if that is as it should be."));
}

}  // namespace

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
  if (choice_ == NetworkChoice::mpi || ucx_in_use_ != nullptr) return false;
  const topology::Fabrics fabrics = topology::own_machine().fabrics();
  return is_driven_by_ucx(fabrics.fastest()) && fabrics.of(fabrics.fastest()).count > 1;
}

bool Networks::start_ucx(topology::Fabric fabric, gpu::BusId gpu) {
  if (choice_ == NetworkChoice::mpi ||
      (choice_ == NetworkChoice::automatic && fabric != topology::Fabric::tcp &&
       !is_driven_by_ucx(fabric)))
    return false;
  std::call_once(ucx_tried_, [&] {
    const topology::Machine machine = topology::own_machine();
    const topology::Nic* nic = is_driven_by_ucx(fabric) ? machine.nic_for(gpu, fabric) : nullptr;
    ucx_ = transport::Ucx::start({peers_.seat.world_rank, world_size_, peers_.seat.ranks_on_node},
                                 nic != nullptr ? text(nic->name, ":", nic->port) : "");
  });
  return true;
}

// The MPI may have a fabric that this UCX lacks.
bool Networks::is_ucx_worth_using(topology::Fabric fabric) const {
  return !ucx_has_failed_ && (choice_ != NetworkChoice::automatic ||
                              fabric == topology::Fabric::tcp || ucx_.value->facts().beyond_tcp);
}

Networks::ForMessages Networks::for_messages(const gpu::Device& device) {
  const topology::Fabric fabric = topology::own_machine().fabrics().fastest();
  if (!start_ucx(fabric, device.bus()) || !ucx_.value || !is_ucx_worth_using(fabric)) return {};
  ucx_in_use_ = ucx_.value.get();
  return {ucx_.value.get(), should_get_device_memory(*ucx_.value, fabric, device)};
}

bool Networks::agree_on_ucx(const Bootstrap& ranks, const Placement& placement) {
  if (!start_ucx(placement.fabric, placement.peers[ranks.rank()].gpu)) return false;
  if (!ucx_works_for_all(ranks, ucx_.refusal)) return false;

  transport::Ucx& ucx = *ucx_.value;
  const std::vector<PeerInfo>& peers = placement.peers;
  const bool knows_all = std::all_of(
      peers.begin(), peers.end(), [&](const PeerInfo& peer) { return ucx.knows(peer.world_rank); });
  struct {
    int64_t usable;
    int64_t introduced;
  } everywhere{is_ucx_worth_using(placement.fabric) ? 1 : 0, knows_all ? 1 : 0};
  ranks.combine(Fold::min, everywhere);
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
  if (!network.takes_memory_of(device.vendor()) || device_memory_has_failed_) return false;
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

std::optional<gpu::Vendors> Networks::try_out(transport::Network& network, const Bootstrap& ranks,
                                              const Placement& placement, gpu::Device* device) {
  gpu::Lease scratch;
  if (device != nullptr && should_get_device_memory(network, placement.fabric, *device)) {
    constexpr uint64_t kBytes = 2 * NetworkTrial::kBytes;
    scratch = peers_.device_memory.take(*device, kBytes, kBytes).value;
    if (scratch && scratch.slab<transport::DeviceSlab>().registration_with(network) == nullptr)
      scratch = {};
  }
  const gpu::Vendors offered = scratch ? only(device->vendor()) : 0;
  const NetworkTrial trial(network, *over_mpi_, ranks.rank(), placement);
  struct {
    int64_t offers;
    int64_t is_untried;
  } anywhere{offered != 0 ? 1 : 0, passed_.has(trial, offered) ? 0 : 1};
  ranks.combine(Fold::max, anywhere);
  if (anywhere.is_untried == 0) return offered;
  // Another rank may be waiting out its trial, for as long as the time-out.
  ProbingWaiter waiter(*over_mpi_, 2 * settings().timeout.count);
  const auto after_trial = ranks.with(settings().timeout.count > 0 ? waiter : ranks.waiter());
  const bool tried = anywhere.offers != 0;
  const std::string flaw = tried ? trial.run(NetworkTrial::kBytes, std::move(scratch)) : "";
  if (tried && after_trial->all(flaw.empty())) {
    passed_.add(trial, offered);
    return offered;
  }
  // If this fails too, then GPUs were not the cause.
  if (&network != over_mpi_.get() && !ucx_works_for_all(*after_trial, trial.run(0)))
    return std::nullopt;
  passed_.add(trial, 0);
  if (!tried) return 0;
  device_memory_has_failed_ = true;
  ranks.all_succeed(flaw.empty() ? ""
                                 : text("the network cannot move device memory (", flaw,
                                        "); data between nodes goes through pinned memory. Set "
                                        "CONVOY_GPUDIRECT=no if that is as it should be."));
  return 0;
}

std::unique_ptr<Channel> Networks::connect(const Bootstrap& ranks, const Placement& placement,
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

}  // namespace convoy
