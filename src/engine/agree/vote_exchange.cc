#include "engine/agree/vote_exchange.h"

namespace convoy::engine {
namespace {

constexpr int kChildren = 8;
constexpr int kTopic = transport::Channel::kVoteTopic;

}  // namespace

struct VoteExchange::Buffer {
  Tally subtotal;
  Tally total;
  std::array<Tally, kChildren> children;
};

VoteExchange::VoteExchange(transport::Team& team)
    : node_(team.node()), channel_(team.channel()), buffer_(node_.vote_buffer<Buffer>()) {
  const coll::Cluster& cluster = team.cluster();
  const int own = cluster.node_of(team.rank());
  if (own > 0) parent_ = cluster.member((own - 1) / kChildren, 0);
  for (int64_t child = int64_t{own} * kChildren + 1;
       child < cluster.nodes() && children_.size() < kChildren; ++child) {
    children_.push_back(cluster.member(static_cast<int>(child), 0));
  }
}

void VoteExchange::post(const Tally& own) {
  node_.calls().post(own);
  phase_ = Phase::members;
}

std::optional<Tally> VoteExchange::collect() {
  if (phase_ == Phase::members) {
    if (!node_.calls().collect(tallies_)) return std::nullopt;
    for (size_t i = 1; i < tallies_.size(); ++i) tallies_[0].include(tallies_[i]);
    if (channel_ == nullptr) return tallies_[0];
    ask_children();
  }
  channel_->network().progress();
  if (phase_ == Phase::children && channel_->complete(messages_)) ask_parent();
  if (phase_ == Phase::parent && channel_->complete(messages_)) announce();
  if (phase_ != Phase::total || !channel_->complete(messages_) ||
      !node_.calls().collect(tallies_)) {
    return std::nullopt;
  }
  return tallies_[0];
}

void VoteExchange::ask_children() {
  if (node_.rank() != 0) {
    node_.calls().post(Tally{});
    phase_ = Phase::total;
    return;
  }
  buffer_.subtotal = tallies_[0];
  for (size_t i = 0; i < children_.size(); ++i) {
    messages_.push_back(
        channel_->receive(children_[i], kTopic, &buffer_.children[i], sizeof(Tally)));
  }
  phase_ = Phase::children;
}

void VoteExchange::ask_parent() {
  for (size_t i = 0; i < children_.size(); ++i) buffer_.subtotal.include(buffer_.children[i]);
  buffer_.total = buffer_.subtotal;
  if (parent_) {
    messages_.push_back(channel_->receive(*parent_, kTopic, &buffer_.total, sizeof(Tally)));
    messages_.push_back(channel_->send(*parent_, kTopic, &buffer_.subtotal, sizeof(Tally)));
  }
  phase_ = Phase::parent;
}

void VoteExchange::announce() {
  for (const int child : children_) {
    messages_.push_back(channel_->send(child, kTopic, &buffer_.total, sizeof(Tally)));
  }
  node_.calls().post(buffer_.total);
  phase_ = Phase::total;
}

void VoteExchange::drop_all() {
  if (channel_ != nullptr) channel_->drop(messages_);
}

}  // namespace convoy::engine
