#include "gpu/launch/parking_kernel.h"

#include <utility>

namespace convoy::gpu {

void ParkingKernel::start(Handle stream) {
  std::fill_n(reports_, launch_.blocks, Parking::kRunning);
  reported_ = 0;
  stream_ = stream;
  next_look_ = {};
  device_.launch(launch_, stream);
  state_ = State::running;
  if (!device_.facts().flags_show_completion) end_ = device_.lease_fence(stream);
}

void ParkingKernel::resume(Handle stream) {
  std::copy_n(reports_, launch_.blocks, places());
  static_cast<Parking*>(launch_.parameter)->resumes = true;
  start(stream);
}

bool ParkingKernel::all_have_reported() {
  for (; reported_ < launch_.blocks; ++reported_) {
    if (__atomic_load_n(reports_ + reported_, __ATOMIC_ACQUIRE) == Parking::kRunning) return false;
  }
  return true;
}

// A kernel that has faulted never reports.
void ParkingKernel::look_for_a_fault() {
  const Clock::time_point now = Clock::now();
  const bool is_first = next_look_ == Clock::time_point{};
  if (now < next_look_) return;
  next_look_ = now + std::chrono::milliseconds(1);
  if (is_first) return;
  bool idle = false;
  device_.require(&Context::query_stream, stream_, idle);
  if (idle && !all_have_reported()) fail("a kernel's report has not reached the host");
}

ParkingKernel::State ParkingKernel::poll() {
  if (state_ != State::running) return state_;
  if (end_ && !end_->reached()) return state_;
  end_.reset();
  if (!all_have_reported()) {
    look_for_a_fault();
    return state_;
  }
  const bool finished = std::all_of(reports_, reports_ + launch_.blocks,
                                    [](uint64_t report) { return report == Parking::kFinished; });
  return state_ = finished ? State::finished : State::parked;
}

bool ParkingKernel::is_in_first_launch() const {
  return state_ == State::running && !static_cast<Parking*>(launch_.parameter)->resumes;
}

void ParkingKernel::abandon() {
  if (std::exchange(state_, State::finished) != State::running) return;
  try {
    if (device_.alive()) device_.abandon(end_ ? std::move(end_) : device_.lease_fence(stream_));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a failed GPU runs no more
  }
  end_.reset();
}

}  // namespace convoy::gpu
