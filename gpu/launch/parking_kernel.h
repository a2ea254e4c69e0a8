#pragma once

#include <chrono>

#include "gpu/device.h"
#include "gpu/kernels/device_plan.h"

namespace convoy::gpu {

// The host's side of a kernel that may park: it launches that, and reads its blocks' reports.
class ParkingKernel {
 public:
  enum class State : uint8_t { running, parked, finished };
  static constexpr uint64_t kPinnedBytes = Parking::kStartedAt * sizeof(uint64_t) + kWidestAccess;

  // The pinned memory, as the host and as kernels see it, must outlast this.
  ParkingKernel(Device& device, char* pinned, char* for_kernels)
      : device_(device),
        reports_(reinterpret_cast<uint64_t*>(pinned)),
        reports_for_kernels_(reinterpret_cast<uint64_t*>(for_kernels)) {}
  ~ParkingKernel() { abandon(); }
  ParkingKernel(const ParkingKernel&) = delete;
  ParkingKernel& operator=(const ParkingKernel&) = delete;

  // The parameters begin with a Parking, whose patience is set, and last until the kernel is done.
  template <class Parameters>
  void launch(Entry entry, Parameters& parameters, unsigned blocks, Handle stream) {
    static_assert(offsetof(Parameters, parking) == 0);
    parameters.parking.reports = reports_for_kernels_;
    parameters.parking.resumes = false;
    parameters.parking.patience = device_.ticks_in(parameters.parking.patience);
    launch_ = {device_.function(entry), &parameters, sizeof parameters, blocks};
    std::fill_n(reports_ + kMaxBlocks, blocks, Parking::kStart);
    reports_[Parking::kStartedAt] = 0;
    start(stream);
  }
  // Once it has parked.
  void resume(Handle stream);

  // Never waits. Once it is not running, its work so far is visible to every processor.
  State poll();
  // Whether the work that was queued before it is over.
  bool has_started() const {
    return state_ != State::running ||
           __atomic_load_n(reports_ + Parking::kStartedAt, __ATOMIC_RELAXED) != 0;
  }
  // Once it has parked: whether any block has come further in this launch.
  bool has_moved() const { return !std::equal(reports_, reports_ + launch_.blocks, places()); }
  // If so when anybody asks, it is behind other work, or it would have parked long before.
  bool is_in_first_launch() const;
  // Leaves it to the device, if it is running.
  void abandon();

 private:
  using Clock = std::chrono::steady_clock;

  uint64_t* places() const { return reports_ + kMaxBlocks; }
  void start(Handle stream);
  bool all_have_reported();
  void look_for_a_fault();

  Device& device_;
  uint64_t* reports_;
  uint64_t* reports_for_kernels_;
  Launch launch_{};
  Handle stream_ = nullptr;
  State state_ = State::finished;
  unsigned reported_ = 0;
  Pool<Fence>::Lease end_;  // where reports do not show it
  Clock::time_point next_look_;
};

}  // namespace convoy::gpu
