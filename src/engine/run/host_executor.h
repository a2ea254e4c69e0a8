#pragma once

#include <array>
#include <vector>

#include "engine/run/executor.h"
#include "engine/run/net_transfers.h"
#include "engine/run/translator.h"

namespace convoy::engine {

// The host starts each step whose conditions hold, and raises a flag in shared memory when it is
// complete. No kernel waits, so any number of ranks can share a GPU.
class HostExecutor final : public Executor {
 public:
  explicit HostExecutor(transport::Team& team);

  void start(const Task& task, const Terms& terms) override;
  bool advance() override;
  bool done() const override { return done_; }
  bool is_behind_program_stream() override { return queue_->is_behind_program_stream(); }
  void abandon(Waiter& waiter) override;

 private:
  // A step that the queue has been given.
  struct Pending {
    gpu::Ticket ticket;
    uint64_t round;
    size_t step;
  };

  // The lanes are a power of two, which spares a division in every poll.
  int lane_of(uint64_t round) const { return static_cast<int>(round & (lanes_ - 1)); }
  uint64_t flag_for(uint64_t round, uint32_t step) const;
  bool has_finished(int rank, uint64_t round);
  bool may_start(uint64_t round);
  void start_step(uint64_t round);
  void complete_step(uint64_t round, size_t step);
  bool retire();
  bool borrowers_have_left();

  const coll::Cluster& cluster_;
  transport::Node& node_;
  std::optional<NetTransfers> transfers_;
  Workspace workspace_;
  Translator translator_;
  const coll::Schedule* schedule_ = nullptr;
  gpu::Queue* queue_ = nullptr;
  uint64_t lanes_ = 1;

  uint64_t rounds_before_ = 0;  // in earlier schedules, so that flags only rise
  uint64_t rounds_ = 0;
  uint64_t oldest_ = 0;                                    // round with a step yet to start
  uint64_t completed_ = 0;                                 // rounds whose pieces are complete
  std::array<size_t, transport::Node::kMaxLanes> next_{};  // step to start, in each lane
  std::vector<Pending> pending_;
  bool done_ = true;
};

}  // namespace convoy::engine
