#include "mpi/bootstrap/arming.h"

#include "base/log.h"
#include "coll/pipeline.h"
#include "mpi/bootstrap/world.h"
#include "topology/discovery.h"

namespace convoy::mpi {
namespace {

using engine::Reason;
using transport::SharedSegment;

// Collective. Null on all ranks if any cannot attach its node's.
std::unique_ptr<SharedSegment> share_memory(const OutOfBand& ranks, const coll::Cluster& cluster,
                                            uint64_t scratch) {
  const int rank = ranks.rank();
  const int node = cluster.node_of(rank);
  const int owner = cluster.member(node, 0);
  const uint64_t bytes = transport::Node::segment_bytes(cluster.size_of(node), scratch);
  SharedSegment::Result segment;
  if (rank == owner) segment = SharedSegment::create(bytes);
  const SharedSegment::Address address =
      ranks.gather(segment.value ? segment.value->address() : SharedSegment::Address{})[owner];
  if (rank != owner && address.id >= 0) segment = SharedSegment::attach(address, bytes);
  std::string complaint;
  if (!segment.refusal.empty()) {
    complaint =
        text("cannot share memory with the other ranks (", segment.refusal,
             "), so calls are staged. Check the System V limits (ipcs -l), and that the ranks"
             " of a node share an IPC namespace.");
  }
  return ranks.nobody_complains(complaint) ? std::move(segment.value) : nullptr;
}

}  // namespace

std::variant<engine::TeamSetup, Reason> form_team(const OutOfBand& ranks, gpu::Device* device) {
  const gpu::BusId gpu = device != nullptr ? device->bus() : gpu::kNoBus;
  const int rank = ranks.rank();
  World& world = *World::get();
  transport::Port port = world.networks().take_port();
  const Placement placement =
      agree_on_placement(ranks, {world.world_rank(), world.node(), port.number(), gpu});
  std::shared_ptr<const coll::Cluster> cluster = placement.cluster;
  if (cluster->widest() > coll::kMaxRanks) return Reason::too_many_ranks;

  const uint64_t least = coll::least_scratch_for(*cluster);
  const uint64_t scratch = coll::most_shared_scratch(*cluster);
  std::optional<engine::Budget::Grant> grant = world.resources().shared_scratch.grant(least);
  const bool lacks_port = port.number() == 0 && cluster->nodes() > 1;
  if (least > scratch || !ranks.all(grant && !lacks_port)) {
    if (rank == 0) {
      say_once(
          "a communicator or persistent request gets no scratch, so its calls are staged. "
          "Free others, or raise CONVOY_SCRATCH.");
    }
    return Reason::scratch_cap;
  }
  std::unique_ptr<SharedSegment> segment = share_memory(ranks, *cluster, scratch);
  if (!segment) return Reason::no_shared_memory;
  const topology::Machine machine =
      gpu == gpu::kNoBus ? topology::Machine{} : topology::own_machine();
  const topology::Gpu* own = machine.gpu_at(gpu);
  if (own != nullptr && own->spot.numa >= 0 && scratch > 0) {
    segment->prefer_numa_domain(cluster->index_of(rank) * scratch, scratch, own->spot.numa);
  }

  std::unique_ptr<transport::Channel> channel;
  if (cluster->nodes() > 1) {
    channel = world.networks().connect(ranks, placement, device, std::move(port));
  }
  return engine::TeamSetup{std::move(cluster), rank, std::move(segment), std::move(*grant),
                           std::move(channel)};
}

Arming arm(const OutOfBand& ranks, gpu::Device* device) {
  auto formed = form_team(ranks, device);
  if (const Reason* obstacle = std::get_if<Reason>(&formed)) return {nullptr, *obstacle};
  auto& setup = std::get<engine::TeamSetup>(formed);
  World& world = *World::get();
  const bool blocking_only = setup.channel && !setup.channel->network().works_without_mpi();
  auto engine = std::make_unique<engine::Engine>(world.resources(), std::move(setup));
  return {std::make_shared<engine::CallQueue>(std::move(engine), world.progress_thread()),
          Reason::none, blocking_only};
}

}  // namespace convoy::mpi
