#include "engine/run/net_transfers.h"

namespace convoy::engine {

static_assert(transport::Node::kMaxLanes <= transport::Channel::kVoteTopic);

void NetTransfers::start(const coll::Schedule& schedule, int lanes, uint64_t stretch,
                         const NetBuffer& net) {
  stretch_ = stretch;
  schedule_ = &schedule;
  lanes_in_use_ = lanes;
  begun_ = sent_ = 0;
  net_ = net;
  for (Lane& lane : lanes_) {
    if (lane.receives.size() < schedule.steps.size()) lane.receives.resize(schedule.steps.size());
  }
}

// Calls post(rank, address, bytes). Transfers that follow each other go as one message, unless
// that would carry much that nobody wants. Both ends know the same sizes, and so join alike.
template <class Post>
void NetTransfers::each_message(coll::Range transfers, const std::vector<coll::Transfer>& all,
                                uint64_t round, const Post& post) const {
  constexpr uint64_t kWidestGap = 512;
  char* lane = net_.for_network + topic_of(round) * schedule_->lane_bytes * stretch_;
  int rank = 0;
  uint64_t begin = 0;
  uint64_t end = 0;
  bool unbroken = false;
  for (const coll::Transfer& transfer : view(all, transfers)) {
    const uint64_t bytes = schedule_->bytes_in_round(transfer, round);
    unbroken &= transfer.continues != 0;
    if (bytes == 0) continue;
    if (!unbroken || transfer.offset - end > kWidestGap) {
      if (end > begin) post(rank, lane + begin * stretch_, (end - begin) * stretch_);
      rank = transfer.rank;
      begin = transfer.offset;
    }
    end = transfer.offset + bytes;
    unbroken = true;
  }
  if (end > begin) post(rank, lane + begin * stretch_, (end - begin) * stretch_);
}

void NetTransfers::post_receives(uint64_t round) {
  for (size_t step = 0; step < schedule_->steps.size(); ++step) {
    each_message(schedule_->steps[step].receives, schedule_->receives, round,
                 [&](int rank, char* data, uint64_t bytes) {
                   lane_of(round).receives[step].push_back(
                       channel_.receive(rank, topic_of(round), data, bytes, net_.registration));
                 });
  }
}

bool NetTransfers::turn_over_lanes(uint64_t completed) {
  channel_.network().progress();
  const uint64_t before = sent_ + begun_;
  while (sent_ < completed && channel_.complete(lane_of(sent_).sends)) ++sent_;
  while (begun_ < std::min(sent_ + lanes_in_use_, schedule_->rounds)) post_receives(begun_++);
  return sent_ + begun_ != before;
}

bool NetTransfers::has_received(uint64_t round, size_t step) {
  return channel_.complete(lane_of(round).receives[step]);
}

void NetTransfers::send(uint64_t round, size_t step) {
  each_message(schedule_->steps[step].sends, schedule_->sends, round,
               [&](int rank, const char* data, uint64_t bytes) {
                 lane_of(round).sends.push_back(
                     channel_.send(rank, topic_of(round), data, bytes, net_.registration));
               });
}

void NetTransfers::drop_all() {
  for (Lane& lane : lanes_) {
    for (auto& messages : lane.receives) channel_.drop(messages);
    channel_.drop(lane.sends);
  }
}

}  // namespace convoy::engine
