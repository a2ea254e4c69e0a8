#pragma once

#include "engine/agree/gpu_binding.h"
#include "engine/plan/device_plan_writer.h"

namespace convoy::engine {

// One rank's part in a small allreduce by kernels that signal to each other, whose result it
// checks. With flags, that writes to the peers' scratch, reads it, and uses each lane twice.
class FlagTrial {
 public:
  enum class Protocol : uint8_t { flags, packets };
  // If each rank's launch ends before any begins the next, each takes some rank a step further. So
  // a trial that needs more has lost a signal, however slow or busy the GPUs are.
  static constexpr int kMostLaunches = 16;

  // `members` has a bit for each that takes part.
  FlagTrial(GpuBinding& binding, int own, uint32_t members, Protocol protocol, uint32_t epoch);
  ~FlagTrial() { binding_.signal_pad().kernel().abandon(); }
  FlagTrial(const FlagTrial&) = delete;
  FlagTrial& operator=(const FlagTrial&) = delete;

  // Unless it has finished.
  void launch();
  bool is_running() { return state() == gpu::ParkingKernel::State::running; }
  bool has_finished() { return launched_ && state() == gpu::ParkingKernel::State::finished; }
  bool is_right() const;

 private:
  gpu::ParkingKernel::State state() { return binding_.signal_pad().kernel().poll(); }
  uint32_t* numbers() const { return reinterpret_cast<uint32_t*>(data_.address()); }
  uint32_t number(int rank, uint64_t index) const { return mix(mix(epoch_, rank), index); }

  GpuBinding& binding_;
  const int ranks_;
  const uint32_t epoch_;
  const uint64_t count_;
  gpu::HostBuffer data_;
  DevicePlanWriter writer_;
  bool launched_ = false;
};

}  // namespace convoy::engine
