#pragma once

#include <optional>

#include "engine/agree/ballot.h"
#include "transport/team.h"

namespace convoy::engine {

// Adds up all ranks' tallies, and gives each rank the total. Within a node that is one exchange.
// Each node's first member then takes it up a tree of the nodes and down again.
class VoteExchange {
 public:
  explicit VoteExchange(transport::Team& team);

  void post(const Tally& own);
  // Never waits. Having the total also shows that every rank is past whatever it did before
  // posting.
  std::optional<Tally> collect();
  void drop_all();

 private:
  enum class Phase : uint8_t { members, children, parent, total };

  void ask_children();
  void ask_parent();
  void announce();

  transport::Node& node_;
  transport::Channel* channel_;
  std::optional<int> parent_;
  std::vector<int> children_;

  Phase phase_ = Phase::members;
  std::vector<Tally> tallies_;
  // In this rank's shared block, which is kept after a failure for as long as messages may come.
  struct Buffer;
  Buffer& buffer_;
  std::vector<transport::Message> messages_;
};

}  // namespace convoy::engine
