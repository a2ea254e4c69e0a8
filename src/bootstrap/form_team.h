// Both functions are collective, and either all ranks get a team, or all get the same reason.
#pragma once

#include "bootstrap/networks.h"
#include "transport/team.h"

namespace convoy {

struct FormedTeam {
  std::unique_ptr<transport::Team> team;
  Reason obstacle = Reason::none;  // why there is none
};

// `device` is the one that this rank's data is on, if that is known.
FormedTeam form_team(const Bootstrap& ranks, transport::Peers& peers, Networks& networks,
                     gpu::Device* device, transport::Team::Purpose purpose);

// Another over the same ranks, which are on one node. They agree through the parent's shared
// memory. None is made unless it is `wanted` on every rank.
FormedTeam duplicate_team(transport::Team& parent, bool wanted, Waiter& waiter);

}  // namespace convoy
