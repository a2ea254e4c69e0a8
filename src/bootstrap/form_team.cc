#include "bootstrap/form_team.h"

#include "base/log.h"
#include "coll/pipeline.h"
#include "topology/discovery.h"

namespace convoy {
namespace {

using transport::Team;

// What a rank tells the others.
struct Membership {
  transport::SharedLease block;  // empty if it has got none
  int world_rank;
  bool has_scratch;
};

Membership membership_in(Team* team, const transport::Peers& peers) {
  return {team != nullptr ? team->node().block().value : transport::SharedLease{},
          peers.seat.world_rank, team != nullptr};
}

// Null if the shared scratch of other teams has reached the cap.
std::unique_ptr<Team> take_part(transport::Peers& peers,
                                const std::shared_ptr<const coll::Cluster>& cluster, int rank,
                                int numa_domain, Team::Purpose purpose) {
  const bool votes = purpose == Team::Purpose::voted_calls;
  const uint64_t least = votes ? coll::least_scratch_for(*cluster) : 0;
  const uint64_t most = votes ? coll::most_shared_scratch(*cluster) : 0;
  if (least > most || !peers.shared_scratch.take(least)) return nullptr;
  return std::make_unique<Team>(peers, cluster, rank, most, least, numa_domain);
}

bool all_have_scratch(const std::vector<Membership>& all, int rank) {
  if (std::all_of(all.begin(), all.end(), [](const Membership& one) { return one.has_scratch; }))
    return true;
  if (rank == 0) {
    say_once(
        "a communicator or persistent request gets no scratch, so its calls are staged. "
        "Free others, or raise CONVOY_SCRATCH.");
  }
  return false;
}

// Takes the memberships of this node's ranks. Returns what has gone wrong here, or nothing.
std::string attach_blocks(Team& team, FunctionRef<const Membership&(int member)> membership_of) {
  std::string refusal = team.node().block().refusal;
  for (int member = 0; member < team.node().ranks() && refusal.empty(); ++member) {
    const Membership& theirs = membership_of(member);
    if (theirs.block && member != team.node().rank())
      refusal = team.node().attach(member, theirs.world_rank, theirs.block);
  }
  if (refusal.empty()) return {};
  return text("cannot share memory with the other ranks (", refusal,
              "), so calls are staged. Check the System V limits (ipcs -l), and that the ranks of a"
              " node share an IPC namespace.");
}

// After a time-out, the others may go on to use this rank's block.
template <class Agree>
FormedTeam enter_if(std::unique_ptr<Team> team, const Agree& agree) {
  try {
    if (const Reason obstacle = agree(team.get()); obstacle != Reason::none)
      return {nullptr, obstacle};
  } catch (...) {
    if (team) team->node().withhold();
    throw;
  }
  team->node().enter();
  return {std::move(team)};
}

int numa_domain_of(gpu::BusId bus) {
  if (bus == gpu::kNoBus) return -1;
  const topology::Machine machine = topology::own_machine();
  const topology::Gpu* own = machine.gpu_at(bus);
  return own != nullptr ? own->spot.numa : -1;
}

}  // namespace

FormedTeam form_team(const Bootstrap& ranks, transport::Peers& peers, Networks& networks,
                     gpu::Device* device, Team::Purpose purpose) {
  const gpu::BusId bus = device != nullptr ? device->bus() : gpu::kNoBus;
  const int rank = ranks.rank();
  transport::Port port = networks.take_port();
  const Placement placement =
      agree_on_placement(ranks, {peers.seat.world_rank, peers.seat.node, port.number(), bus});
  const coll::Cluster& cluster = *placement.cluster;
  if (cluster.widest() > coll::kMaxRanks) return {nullptr, Reason::too_many_ranks};

  std::unique_ptr<Team> own;
  if (port.number() != 0 || cluster.nodes() == 1)
    own = take_part(peers, placement.cluster, rank, numa_domain_of(bus), purpose);
  FormedTeam formed = enter_if(std::move(own), [&](Team* team) {
    const std::vector<Membership> all = ranks.gather(membership_in(team, peers));
    if (!all_have_scratch(all, rank)) return Reason::scratch_cap;
    const std::string error_text = attach_blocks(*team, [&](int member) -> const Membership& {
      return all[cluster.member(cluster.node_of(rank), member)];
    });
    return ranks.all_succeed(error_text) ? Reason::none : Reason::no_shared_memory;
  });
  if (formed.team && cluster.nodes() > 1)
    formed.team->connect(networks.connect(ranks, placement, device, std::move(port)));
  return formed;
}

FormedTeam duplicate_team(Team& parent, bool wanted, Waiter& waiter) {
  const auto exchange = [&](const auto& own) {
    std::vector<std::decay_t<decltype(own)>> all;
    parent.node().duplication().post(own);
    waiter.wait_until([&] { return parent.node().duplication().collect(all); });
    return all;
  };
  std::unique_ptr<Team> own;
  if (wanted) {
    own = take_part(parent.peers(), parent.shared_cluster(), parent.rank(), parent.numa_domain(),
                    Team::Purpose::voted_calls);
  }
  return enter_if(std::move(own), [&](Team* team) {
    const std::vector<Membership> all = exchange(membership_in(team, parent.peers()));
    bool is_attached = true;
    for (size_t member = 0; member < all.size(); ++member) {
      if (!all[member].block) return Reason::not_armed;
      is_attached &= parent.node().has_segment_of(static_cast<int>(member), all[member].block);
    }
    const std::string error_text =
        attach_blocks(*team, [&](int member) -> const Membership& { return all[member]; });
    // Only a segment that is new to the others can be refused.
    if (is_attached) return Reason::none;
    const std::vector<int> failures = exchange(error_text.empty() ? 0 : 1);
    return std::count(failures.begin(), failures.end(), 1) == 0 ? Reason::none
                                                                : Reason::no_shared_memory;
  });
}

}  // namespace convoy
