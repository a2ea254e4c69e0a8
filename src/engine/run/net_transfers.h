#pragma once

#include <array>
#include <vector>

#include "engine/agree/gpu_binding.h"

namespace convoy::engine {

// The messages of the rounds that are in flight.
class NetTransfers {
 public:
  explicit NetTransfers(transport::Channel& channel) : channel_(channel) {}

  // A byte of the schedule's takes `stretch` in the net slots.
  void start(const coll::Schedule& schedule, int lanes, uint64_t stretch, const NetBuffer& net);
  // So many rounds have all their pieces complete, and their sends started. It posts the receives
  // of each lane that has come free, and returns whether anything happened.
  bool turn_over_lanes(uint64_t completed);
  // The rounds that may start, and those whose messages are all complete.
  uint64_t begun() const { return begun_; }
  uint64_t sent() const { return sent_; }

  bool has_received(uint64_t round, size_t step);
  void send(uint64_t round, size_t step);

  void drop_all();

 private:
  struct Lane {
    std::vector<std::vector<transport::Message>> receives;  // by step
    std::vector<transport::Message> sends;
  };

  int topic_of(uint64_t round) const { return static_cast<int>(round % lanes_in_use_); }
  Lane& lane_of(uint64_t round) { return lanes_[topic_of(round)]; }
  void post_receives(uint64_t round);
  template <class Post>
  void each_message(coll::Range transfers, const std::vector<coll::Transfer>& all, uint64_t round,
                    const Post& post) const;

  transport::Channel& channel_;
  const coll::Schedule* schedule_ = nullptr;
  int lanes_in_use_ = 1;
  NetBuffer net_;
  uint64_t stretch_ = 1;
  uint64_t begun_ = 0;
  uint64_t sent_ = 0;
  std::array<Lane, transport::Node::kMaxLanes> lanes_;
};

}  // namespace convoy::engine
