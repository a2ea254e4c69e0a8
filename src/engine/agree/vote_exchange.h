#pragma once

#include <optional>

#include "engine/agree/ballot.h"
#include "transport/team.h"

namespace convoy::engine {

// Adds up all ranks' tallies, and gives each rank the total. Within a node that is one exchange.
// Between nodes, nobody waits for an answer: the nodes are split into a few groups, again and
// again, and from the smallest groups up, each node's first member gets the total of each other
// group from a node there.
class VoteExchange {
 public:
  explicit VoteExchange(transport::Team& team);

  void post(const Tally& own);
  // These two never wait. The first may be left out, and gives the total of this node.
  std::optional<Tally> collect_from_node();
  // Having the total also shows that every rank is past whatever it did before posting. Its epoch
  // and members are the node's.
  std::optional<Tally> collect();
  void drop_all();

 private:
  enum class Phase : uint8_t { members, nodes, total };
  struct Stage {
    std::vector<int> senders;
    std::vector<int> receivers;
  };

  void plan_stages(const coll::Cluster& cluster, int own);
  void begin_stage();

  transport::Node& node_;
  transport::Channel* channel_;
  std::vector<Stage> stages_;

  Phase phase_ = Phase::members;
  size_t stage_ = 0;
  std::vector<Tally> tallies_;
  Tally of_node_;
  // In this rank's shared block, which is kept after a failure for as long as messages may come.
  struct Buffer;
  Buffer& buffer_;
  std::vector<transport::Message> messages_;
};

}  // namespace convoy::engine
