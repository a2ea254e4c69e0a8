#pragma once

#include <chrono>

#include "coll/cluster.h"
#include "transport/network/channel.h"
#include "transport/node.h"

namespace convoy::transport {

// One rank's place among the others of an armed communicator, and what it knows of their failures.
// No call waits for them. bootstrap/form_team.h makes one.
class Team {
 public:
  // Queued calls need no shared scratch.
  enum class Purpose : uint8_t { voted_calls, queued_calls };

  // The NUMA domain is that of this rank's GPU, or -1.
  Team(Peers& peers, std::shared_ptr<const coll::Cluster> cluster, int rank, uint64_t scratch_bytes,
       uint64_t granted, int numa_domain)
      : peers_(peers),
        cluster_(std::move(cluster)),
        rank_(rank),
        numa_domain_(numa_domain),
        node_(peers, cluster_->index_of(rank), cluster_->size_of(cluster_->node_of(rank)),
              scratch_bytes, granted) {}

  void connect(std::unique_ptr<Channel> channel) { channel_ = std::move(channel); }

  Peers& peers() const { return peers_; }
  int numa_domain() const { return numa_domain_; }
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

  Peers& peers_;
  std::shared_ptr<const coll::Cluster> cluster_;
  int rank_;
  int numa_domain_;
  std::unique_ptr<Channel> channel_;
  Node node_;
  std::optional<int> culprit_;  // a rank that is known to have failed
  bool culprit_is_dead_ = false;
  uint32_t checks_ = 0;
  std::chrono::steady_clock::time_point next_look_;
};

}  // namespace convoy::transport
