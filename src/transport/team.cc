#include "transport/team.h"

namespace convoy::transport {

void Team::look_for_the_dead() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_look_) return;
  next_look_ = now + std::chrono::milliseconds(100);
  const std::optional<int> dead = node_.find_dead();
  if (!dead) return;
  culprit_ = cluster_->member(cluster_->node_of(rank_), *dead);
  culprit_is_dead_ = true;
}

void Team::check_peers() {
  if (!culprit_ && ++checks_ % 256 == 0) look_for_the_dead();
  if (culprit_is_dead_) fail("the process of rank ", *culprit_, " of this communicator has ended");
  if (!culprit_) culprit_ = node_.abandoned_by();
  if (!culprit_ && channel_) culprit_ = channel_->abandoned_by();
  if (culprit_) fail("rank ", *culprit_, " of this communicator failed in this or an earlier call");
}

void Team::check_peers_closely() {
  if (!culprit_) look_for_the_dead();
  check_peers();
}

void Team::abandon() {
  node_.abandon(culprit_.value_or(rank_));
  if (!channel_) return;
  node_.withhold();
  channel_->abandon(culprit_ && !culprit_is_dead_);
}

}  // namespace convoy::transport
