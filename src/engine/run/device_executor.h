#pragma once

#include "engine/plan/device_plan_writer.h"
#include "engine/run/executor.h"

namespace convoy::engine {

// One launch runs the whole schedule, and the GPUs signal to each other. The host only launches it
// again if it has parked.
class DeviceExecutor final : public Executor {
 public:
  explicit DeviceExecutor(transport::Team& team)
      : cluster_(team.cluster()), node_(team.node()), memory_(node_.ranks()) {}

  void start(const Task& task, const Terms& terms) override;
  bool advance() override;
  bool done() const override { return phase_ == Phase::done; }
  bool is_behind_program_stream() override;
  void abandon(Waiter& waiter) override;

 private:
  using Clock = std::chrono::steady_clock;
  enum class Phase : uint8_t { running, parked, leaving, done };

  bool poll();
  bool is_time_to_resume();
  // Takes the members that have come so far out of the set.
  bool all_have_reached(int lane, uint32_t& members);

  const coll::Cluster& cluster_;
  transport::Node& node_;
  std::vector<MemberMemory> memory_;  // by rank
  DevicePlanWriter writer_;
  GpuBinding* gpu_ = nullptr;
  uint32_t unstarted_ = 0;  // a bit for each member, as far as this rank has looked
  uint32_t unfinished_ = 0;
  bool has_told_of_start_ = false;
  bool is_request_ = false;
  uint64_t calls_ = 0;
  bool follows_ = false;  // a stream of the program's
  Phase phase_ = Phase::done;
  std::chrono::microseconds back_off_{};
  Clock::time_point resume_at_;
};

}  // namespace convoy::engine
