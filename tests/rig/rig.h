// The ranks of a job in one process, without MPI.
#pragma once

#include <deque>
#include <functional>

#include "bootstrap/form_team.h"
#include "engine/engine.h"

namespace convoy::rig {

// The rig's GPUs run no kernel that waits.
std::shared_ptr<const engine::Options> host_driven();

// What the ranks' threads share.
struct Meeting;

struct Rank {
  Rank(const transport::Seat& seat, std::unique_ptr<gpu::Context> context,
       std::shared_ptr<Meeting> all);

  // Over all the rig's ranks.
  std::unique_ptr<Bootstrap> bootstrap(Waiter& waiter) const;
  // Collective.
  std::unique_ptr<transport::Team> new_team(transport::Team::Purpose purpose);

  const int rank;
  const std::shared_ptr<Meeting> meeting;
  gpu::Device device;
  transport::Peers peers;
  Networks networks;
  std::unique_ptr<transport::Team> team;  // for voted calls
};

class Rig {
 public:
  using MakeContext = std::function<std::unique_ptr<gpu::Context>(int rank)>;

  // With so many ranks on each node. Between nodes, messages go through memory.
  Rig(const std::vector<int>& nodes, const MakeContext& make_context);

  // Runs `work` for every rank, each on a thread of its own. Returns what each threw, or nothing.
  std::vector<std::string> run(const std::function<void(Rank&)>& work);

  std::deque<Rank> ranks;
};

}  // namespace convoy::rig
