#include "engine/agree/vote_exchange.h"

#include "coll/costs.h"

namespace convoy::engine {

struct VoteExchange::Buffer {
  Tally own_group;
  std::array<Tally, coll::kVoteRadix - 1> other_groups;
};

VoteExchange::VoteExchange(transport::Team& team)
    : node_(team.node()), channel_(team.channel()), buffer_(node_.vote_buffer<Buffer>()) {
  if (node_.rank() == 0) plan_stages(team.cluster(), team.cluster().node_of(team.rank()));
}

// The i-th node of a group hears from the i-th of each other, counted round that group.
void VoteExchange::plan_stages(const coll::Cluster& cluster, int own) {
  for (int first = 0, nodes = cluster.nodes(); nodes > 1;) {
    const int groups = std::min(nodes, coll::kVoteRadix);
    const auto start_of = [&](int group) {
      return first + static_cast<int>(int64_t{nodes} * group / groups);
    };
    int own_group = 0;
    while (start_of(own_group + 1) <= own) ++own_group;
    const int own_start = start_of(own_group);
    const int own_size = start_of(own_group + 1) - own_start;
    Stage& stage = *stages_.emplace(stages_.begin());
    for (int group = 0; group < groups; ++group) {
      if (group == own_group) continue;
      const int size = start_of(group + 1) - start_of(group);
      stage.senders.push_back(cluster.member(start_of(group) + (own - own_start) % size, 0));
      for (int i = own - own_start; i < size; i += own_size)
        stage.receivers.push_back(cluster.member(start_of(group) + i, 0));
    }
    first = own_start;
    nodes = own_size;
  }
}

void VoteExchange::post(const Tally& own) {
  node_.calls().post(own);
  phase_ = Phase::members;
}

std::optional<Tally> VoteExchange::collect_from_node() {
  if (phase_ != Phase::members) return of_node_;
  if (!node_.calls().collect(tallies_)) return std::nullopt;
  of_node_ = tallies_[0];
  for (size_t i = 1; i < tallies_.size(); ++i) of_node_.include(tallies_[i]);
  if (channel_ == nullptr) return of_node_;
  buffer_.own_group = of_node_;
  stage_ = 0;
  begin_stage();
  return of_node_;
}

std::optional<Tally> VoteExchange::collect() {
  const std::optional<Tally> of_node = collect_from_node();
  if (!of_node || channel_ == nullptr) return of_node;
  channel_->network().progress();
  while (phase_ == Phase::nodes && channel_->complete(messages_)) {
    for (size_t i = 0; i < stages_[stage_].senders.size(); ++i)
      buffer_.own_group.include(buffer_.other_groups[i]);
    ++stage_;
    begin_stage();
  }
  if (phase_ != Phase::total || !node_.calls().collect(tallies_)) return std::nullopt;
  tallies_[0].epoch = of_node_.epoch;
  tallies_[0].members = of_node_.members;
  return tallies_[0];
}

// After the last, the first member tells the others.
void VoteExchange::begin_stage() {
  constexpr int kTopic = transport::Channel::kVoteTopic;
  phase_ = stage_ < stages_.size() ? Phase::nodes : Phase::total;
  if (phase_ == Phase::total) return node_.calls().post(buffer_.own_group);
  const Stage& stage = stages_[stage_];
  for (size_t i = 0; i < stage.senders.size(); ++i)
    messages_.push_back(
        channel_->receive(stage.senders[i], kTopic, &buffer_.other_groups[i], sizeof(Tally)));
  for (const int receiver : stage.receivers)
    messages_.push_back(channel_->send(receiver, kTopic, &buffer_.own_group, sizeof(Tally)));
}

void VoteExchange::drop_all() {
  if (channel_ != nullptr) channel_->drop(messages_);
}

}  // namespace convoy::engine
