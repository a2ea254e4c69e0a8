#include "engine/run/device_executor.h"

namespace convoy::engine {
namespace {

using KernelState = gpu::ParkingKernel::State;

// The host executor's rounds never take this one.
constexpr int kFinishedLane = transport::Node::kMaxLanes - 1;

}  // namespace

void DeviceExecutor::start(const Task& task, const Terms& terms) {
  ++calls_;
  gpu_ = terms.gpu;
  members_ = terms.members;
  back_off_ = {};
  phase_ = Phase::leaving;
  if (gpu_ == nullptr) {
    members_ = 0;
    return;
  }
  for (int rank = 0; rank < cluster_.ranks(); ++rank) {
    const int member = cluster_.index_of(rank);
    memory_[rank] = (members_ >> member & 1U) != 0 ? gpu_->memory_of(member) : MemberMemory{};
  }
  writer_.write(*terms.plan, task, memory_);
  // Every packet is awaited, so none can come late.
  if (writer_.uses_ll()) members_ = 0;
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

// Until then their kernels may read this rank's scratch, and raise flags in its signal pad. The
// hosts see that at about the same time, so it costs less than a last exchange between the GPUs
// would.
bool DeviceExecutor::peers_have_finished() {
  for (; members_ != 0; members_ &= members_ - 1) {
    if (!node_.has_reached(__builtin_ctz(members_), kFinishedLane, calls_)) return false;
  }
  return true;
}

bool DeviceExecutor::advance() {
  if (phase_ == Phase::running) return poll();
  if (phase_ == Phase::leaving) {
    if (peers_have_finished()) phase_ = Phase::done;
    return done();
  }
  if (Clock::now() < resume_at_) return false;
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
