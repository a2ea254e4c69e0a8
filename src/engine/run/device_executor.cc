#include "engine/run/device_executor.h"

namespace convoy::engine {
namespace {

using KernelState = gpu::ParkingKernel::State;
using transport::Node;

}  // namespace

DeviceExecutor::DeviceExecutor(transport::Team& team) : node_(team.node()) {
  memory_.members.resize(node_.ranks());
  if (team.channel() != nullptr) proxy_.emplace(*team.channel());
}

void DeviceExecutor::start(const Task& task, const Terms& terms) {
  ++calls_;
  gpu_ = terms.gpu;
  terms_ = &terms;
  unlaunched_ = unstarted_ = unfinished_ = terms.members;
  has_told_of_start_ = false;
  is_request_ = task.obligatory;
  back_off_ = {};
  phase_ = Phase::leaving;
  if (gpu_ == nullptr) {
    unfinished_ = 0;
    return;
  }
  for (int member = 0; member < node_.ranks(); ++member)
    memory_.members[member] =
        (terms.members >> member & 1U) != 0 ? gpu_->memory_of(member) : MemberMemory{};
  memory_.inbox_bytes = terms.inbox_bytes;
  memory_.net = gpu_->net().for_queue;

  // In the program's stream itself, it follows that work without an event.
  follows_ = !task.stream.is_none();
  const bool joins = task.stream.takes_kernels_of(gpu_->device()) && !task.options->urgent;
  if (!joins) gpu_->queue().follow(task.stream);
  gpu::Handle stream = joins ? task.stream.handle_for(gpu_->device()) : gpu_->queue().stream();
  writer_.write(*terms.plan, task, memory_, [&](const gpu::Operand& block) {
    return gpu_->device().tables().end_for(block, stream).value();
  });
  // Every packet is awaited, so none can come late.
  if (writer_.uses_ll()) unfinished_ = 0;
  gpu::RunParameters parameters = writer_.parameters();
  parameters.epoch = terms.epoch;
  if (proxy_) {
    // Another communicator's call may have left this epoch there, before the pad was cleared.
    gpu::ProxyWords& words = gpu_->signal_pad().proxy_words() = {};
    proxy_->start(*reinterpret_cast<const gpu::DevicePlan*>(writer_.device_plan().data()),
                  terms.plan->schedule, gpu_->net(), words, terms.epoch);
    allowed_at_launch_ = 0;
  }
  gpu_->signal_pad().launch(writer_.device_plan(), parameters, stream);
  node_.publish(Node::kLaunchedLane, calls_);
  phase_ = Phase::running;
}

bool DeviceExecutor::poll() {
  constexpr std::chrono::microseconds kLongestBackOff{1000};
  gpu::ParkingKernel& kernel = gpu_->signal_pad().kernel();
  const KernelState state = kernel.poll();
  if (!has_told_of_start_ && kernel.has_started()) {
    node_.publish(Node::kStartedLane, calls_);
    has_told_of_start_ = true;
  }
  if (state == KernelState::running) return false;
  if (state == KernelState::finished) {
    node_.publish(Node::kFinishedLane, calls_);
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
  if (!all_have_reached(Node::kLaunchedLane, unlaunched_)) return false;
  if ((unstarted_ != 0 && all_have_reached(Node::kStartedLane, unstarted_)) ||
      (proxy_ && proxy_->allowed() != allowed_at_launch_)) {
    back_off_ = {};
    return true;
  }
  // A rank on its own can only be waiting for its proxy.
  return node_.ranks() > 1 && (unstarted_ == 0 || is_request_) && Clock::now() >= resume_at_;
}

bool DeviceExecutor::advance() {
  const bool has_proxy = proxy_ && gpu_ != nullptr;
  const bool moved = has_proxy && !terms_->are_provisional && proxy_->advance();
  if (phase_ != Phase::leaving) return advance_kernel() || moved;
  // Until then the peers' kernels may read this rank's scratch, and raise flags in its signal pad.
  // The hosts see that at about the same time, so it costs less than a last exchange between the
  // GPUs would.
  if ((!has_proxy || proxy_->done()) && all_have_reached(Node::kFinishedLane, unfinished_))
    phase_ = Phase::done;
  return moved || done();
}

bool DeviceExecutor::advance_kernel() {
  if (phase_ == Phase::running) return poll();
  if (terms_->are_provisional || !is_time_to_resume()) return false;
  if (proxy_) allowed_at_launch_ = proxy_->allowed();
  // Not in the program's stream, where other threads may since have queued work.
  gpu_->signal_pad().resume(gpu_->queue().stream());
  phase_ = Phase::running;
  return false;
}

// Without its proxy, it parks.
bool DeviceExecutor::stop() {
  if (phase_ == Phase::running && gpu_->signal_pad().kernel().poll() == KernelState::running)
    return false;
  phase_ = Phase::done;
  return true;
}

bool DeviceExecutor::is_behind_program_stream() {
  return phase_ == Phase::running && follows_ && gpu_->signal_pad().kernel().is_in_first_launch();
}

void DeviceExecutor::abandon(Waiter& waiter) {
  if (proxy_) proxy_->drop_all();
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
