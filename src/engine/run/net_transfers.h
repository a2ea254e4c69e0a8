#pragma once

#include <array>
#include <vector>

#include "engine/agree/gpu_binding.h"
#include "engine/plan/plan.h"

namespace convoy::engine {

// The messages of the rounds that are in flight.
class NetTransfers {
 public:
  explicit NetTransfers(transport::Channel& channel) : channel_(channel) {}

  void start(const Plan& plan, const NetBuffer& net);
  void progress() { channel_.network().progress(); }

  // The lane's round before must be over, and its messages sent.
  void post_receives(uint64_t round);
  bool has_received(uint64_t round, size_t step);
  void send(uint64_t round, size_t step);
  bool has_sent(uint64_t round) { return channel_.complete(lane_of(round).sends); }

  void drop_all();

 private:
  struct Lane {
    std::vector<std::vector<transport::Message>> receives;  // by step
    std::vector<transport::Message> sends;
  };

  int topic_of(uint64_t round) const { return static_cast<int>(round % lanes_in_use_); }
  Lane& lane_of(uint64_t round) { return lanes_[topic_of(round)]; }
  template <class Post>
  void each_message(coll::Range transfers, const std::vector<coll::Transfer>& all, uint64_t round,
                    const Post& post) const;

  transport::Channel& channel_;
  const coll::Schedule* schedule_ = nullptr;
  int lanes_in_use_ = 1;
  NetBuffer net_;
  uint64_t stretch_ = 1;
  std::array<Lane, transport::Node::kMaxLanes> lanes_;
};

}  // namespace convoy::engine
