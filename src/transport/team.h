#pragma once

#include <chrono>

#include "coll/cluster.h"
#include "transport/channel.h"
#include "transport/node.h"

namespace convoy::transport {

// One rank's connections to the others of an armed communicator, and what it knows of their
// failures. No call waits for them.
class Team {
 public:
  // The segment is its node's, with so much scratch for each member.
  Team(std::shared_ptr<const coll::Cluster> cluster, int rank,
       std::unique_ptr<SharedSegment> segment, uint64_t scratch_bytes,
       std::unique_ptr<Channel> channel);

  const coll::Cluster& cluster() const { return *cluster_; }
  const std::shared_ptr<const coll::Cluster>& shared_cluster() const { return cluster_; }
  int rank() const { return rank_; }
  Node& node() { return node_; }
  // Null if there is one node.
  Channel* channel() const { return channel_.get(); }

  // Throws if another rank has failed.
  void check_peers();
  // Likewise, for a caller that comes only now and then.
  void check_peers_closely();
  // Tells the others that this rank will never do its part.
  void abandon();

 private:
  void look_for_the_dead();

  std::shared_ptr<const coll::Cluster> cluster_;
  int rank_;
  std::unique_ptr<Channel> channel_;
  Node node_;
  std::optional<int> culprit_;  // a rank that is known to have failed
  bool culprit_is_dead_ = false;
  uint32_t checks_ = 0;
  std::chrono::steady_clock::time_point next_look_;
};

}  // namespace convoy::transport
