#pragma once

#include "engine/plan/device_plan_writer.h"
#include "engine/run/executor.h"
#include "engine/run/proxy.h"

namespace convoy::engine {

// One launch runs the whole schedule, and the GPUs signal to each other. The host only launches it
// again if it has parked, and is its proxy between nodes.
class DeviceExecutor final : public Executor {
 public:
  explicit DeviceExecutor(transport::Team& team);

  void start(const Task& task, const Terms& terms) override;
  bool advance() override;
  bool done() const override { return phase_ == Phase::done; }
  bool is_behind_program_stream() override;
  void abandon(Waiter& waiter) override;
  // For provisional terms that have proved wrong. Returns whether the kernel has stopped.
  bool stop();

 private:
  using Clock = std::chrono::steady_clock;
  enum class Phase : uint8_t { running, parked, leaving, done };

  bool poll();
  bool advance_kernel();
  bool is_time_to_resume();
  // Takes the members that have come so far out of the set.
  bool all_have_reached(int lane, uint32_t& members);

  transport::Node& node_;
  KernelMemory memory_;
  DevicePlanWriter writer_;
  std::optional<Proxy> proxy_;
  const Terms* terms_ = nullptr;
  GpuBinding* gpu_ = nullptr;
  uint32_t allowed_at_launch_ = 0;  // by the proxy
  uint32_t unlaunched_ = 0;         // a bit for each member, as far as this rank has looked
  uint32_t unstarted_ = 0;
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
