#pragma once

#include "engine/run/net_transfers.h"

namespace convoy::engine {

// Sends and receives for a kernel that runs a schedule across nodes. It follows the kernel through
// its steps, and lets it into each whose messages have come. No call waits.
class Proxy {
 public:
  explicit Proxy(transport::Channel& channel) : transfers_(channel) {}

  // The device plan is followed by its steps. All arguments last until it is done.
  void start(const gpu::DevicePlan& device_plan, const coll::Schedule& schedule,
             const NetBuffer& net, gpu::ProxyWords& words, uint32_t epoch);
  // Returns whether anything happened.
  bool advance();
  bool done() const { return allowed_.place == end_ && transfers_.sent() == plan_->rounds; }
  // It rises whenever the kernel may go further.
  uint32_t allowed() const { return allowed_.place; }
  void drop_all() { transfers_.drop_all(); }

 private:
  struct Cursor {
    uint32_t place = 0;
    size_t step = 0;  // of the schedule
  };

  const gpu::DevicePlan::Step& step_at(const Cursor& cursor) const;
  // Past the last if the kernel skips the step.
  uint32_t round_at(const Cursor& cursor) const;
  void move_on(Cursor& cursor) const;
  uint64_t word_for(uint32_t place) const { return uint64_t{epoch_} << 32U | place; }
  bool follow();
  bool may_allow();

  NetTransfers transfers_;
  const gpu::DevicePlan* plan_ = nullptr;
  size_t steps_ = 0;  // of the schedule
  gpu::ProxyWords* words_ = nullptr;
  uint32_t epoch_ = 0;
  uint32_t end_ = 0;
  Cursor followed_;
  Cursor allowed_;
  unsigned blocks_past_ = 0;  // the step that is followed
  uint64_t completed_ = 0;    // rounds
};

}  // namespace convoy::engine
