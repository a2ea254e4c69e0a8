#include "engine/run/device_executor.h"

namespace convoy::engine {
namespace {

using KernelState = gpu::ParkingKernel::State;

// The host executor's rounds never take these.
constexpr int kStartedLane = transport::Node::kMaxLanes - 2;
constexpr int kFinishedLane = transport::Node::kMaxLanes - 1;

}  // namespace

void DeviceExecutor::start(const Task& task, const Terms& terms) {
  ++calls_;
  gpu_ = terms.gpu;
  unstarted_ = unfinished_ = terms.members;
  has_told_of_start_ = false;
  is_request_ = task.obligatory;
  back_off_ = {};
  phase_ = Phase::leaving;
  if (gpu_ == nullptr) {
    unfinished_ = 0;
    return;
  }
  for (int rank = 0; rank < cluster_.ranks(); ++rank) {
    const int member = cluster_.index_of(rank);
    memory_[rank] = (terms.members >> member & 1U) != 0 ? gpu_->memory_of(member) : MemberMemory{};
  }
  writer_.write(*terms.plan, task, memory_);
  // Every packet is awaited, so none can come late.
  if (writer_.uses_ll()) unfinished_ = 0;
  gpu::RunParameters parameters = writer_.parameters();
  parameters.epoch = terms.epoch;

  // In the program's stream itself, it follows that work without an event.
  follows_ = !task.stream.is_none();
  const bool joins = task.stream.takes_kernels_of(gpu_->device()) && !task.options->urgent;
  if (!joins) gpu_->queue().follow(task.stream);
  gpu_->signal_pad().launch(
      writer_.device_plan(), parameters, writer_.blocks(),
      joins ? task.stream.handle_for(gpu_->device()) : gpu_->queue().stream());
  phase_ = Phase::running;
}

bool DeviceExecutor::poll() {
  constexpr std::chrono::microseconds kLongestBackOff{1000};
  gpu::ParkingKernel& kernel = gpu_->signal_pad().kernel();
  const KernelState state = kernel.poll();
  if (!has_told_of_start_ && kernel.has_started()) {
    node_.publish(kStartedLane, calls_);
    has_told_of_start_ = true;
  }
  if (state == KernelState::running) return false;
  if (state == KernelState::finished) {
    node_.publish(kFinishedLane, calls_);
    phase_ = Phase::leaving;
    return true;
  }
  // Whatever holds the peer up may need this GPU.
  const bool moved = kernel.has_moved();
  using namespace std::chrono_literals;
  back_off_ = moved ? 0us : std::min(2 * back_off_ + 16us, kLongestBackOff);
  resume_at_ = Clock::now() + back_off_;
  phase_ = Phase::parked;
  return moved;
}

bool DeviceExecutor::all_have_reached(int lane, uint32_t& members) {
  for (; members != 0; members &= members - 1) {
    if (!node_.has_reached(__builtin_ctz(members), lane, calls_)) return false;
  }
  return true;
}

// A peer's kernel may be behind any amount of its program's work, and its host tells when that is
// over. The host of a request may be computing instead.
bool DeviceExecutor::is_time_to_resume() {
  if (unstarted_ != 0 && all_have_reached(kStartedLane, unstarted_)) {
    back_off_ = {};
    return true;
  }
  return (unstarted_ == 0 || is_request_) && Clock::now() >= resume_at_;
}

bool DeviceExecutor::advance() {
  if (phase_ == Phase::running) return poll();
  if (phase_ == Phase::leaving) {
    // Until then the peers' kernels may read this rank's scratch, and raise flags in its signal
    // pad. The hosts see that at about the same time, so it costs less than a last exchange between
    // the GPUs would.
    if (all_have_reached(kFinishedLane, unfinished_)) phase_ = Phase::done;
    return done();
  }
  if (!is_time_to_resume()) return false;
  // Not in the program's stream, where other threads may since have queued work.
  gpu_->signal_pad().resume(gpu_->queue().stream());
  phase_ = Phase::running;
  return false;
}

bool DeviceExecutor::is_behind_program_stream() {
  return phase_ == Phase::running && follows_ && gpu_->signal_pad().kernel().is_in_first_launch();
}

void DeviceExecutor::abandon(Waiter& waiter) {
  try {
    if (phase_ == Phase::running) {
      waiter.wait_until([&] { return gpu_->signal_pad().kernel().poll() != KernelState::running; },
                        [&] { return is_behind_program_stream(); });
    }
  } catch (const Error&) {
    gpu_->signal_pad().kernel().abandon();
  }
  phase_ = Phase::done;
}

}  // namespace convoy::engine
