#include "gpu/launch/signal_pad.h"

#include <cstring>
#include <utility>

namespace convoy::gpu {

std::unique_ptr<SignalPad> SignalPad::make(Device& device, char* memory, uint64_t inbox_bytes) {
  HostBuffer pinned(device, kPlanAt + kLongestPlan, HostBuffer::Use::bounce);
  char* for_kernels = address_for_kernels(device, pinned.address());
  if (for_kernels == nullptr) return nullptr;
  return std::unique_ptr<SignalPad>(
      new SignalPad(device, memory, inbox_bytes, std::move(pinned), for_kernels));
}

SignalPad::SignalPad(Device& device, char* memory, uint64_t inbox_bytes, HostBuffer pinned,
                     char* for_kernels)
    : memory_(memory),
      inbox_bytes_(inbox_bytes),
      pinned_(std::move(pinned)),
      pinned_for_kernels_(for_kernels),
      kernel_(device, pinned_.address(), for_kernels) {}

void SignalPad::zero(GpuQueue& queue, uint64_t bytes) const {
  const Operand all{memory_};
  // Anything xor itself is 0.
  queue.run({Kernel::bxor_u8, {{bytes, 0, 2, 1}}, {all, all, all}});
}

void SignalPad::clear(GpuQueue& queue, uint32_t epoch) {
  zero(queue, DevicePlan::kFlagBytes + inbox_bytes_);
  epoch_ = epoch;
}

void SignalPad::hand_over(GpuQueue& queue) const {
  static_assert(Enqueued::kPlansAt + Enqueued::kPlans * DevicePlan::kMaxBytes <=
                bytes_with(kSmallInbox));
  zero(queue, Enqueued::kPlansAt);
}

// A new device plan takes no copy: the kernel reads it from the host, and keeps it for the next
// time.
void SignalPad::launch(const std::vector<char>& device_plan, const RunParameters& parameters,
                       Handle stream) {
  if (device_plan.size() > kLongestPlan) fail("a schedule is too long for a kernel");
  parameters_ = parameters;
  parameters_.proxy = reinterpret_cast<ProxyWords*>(pinned_for_kernels_ + kProxyAt);
  epoch_ = parameters.epoch;
  size_t tried = 0;
  while (tried < kPlans && plans_[(last_used_ + tried) % kPlans] != device_plan) ++tried;
  if (tried < kPlans) {
    last_used_ = (last_used_ + tried) % kPlans;
    parameters_.device_plan = place_of(last_used_);
  } else {
    std::memcpy(pinned_.address() + kPlanAt, device_plan.data(), device_plan.size());
    parameters_.device_plan = pinned_for_kernels_ + kPlanAt;
    if (device_plan.size() <= DevicePlan::kMaxBytes) {
      last_used_ = uploads_++ % kPlans;
      plans_[last_used_] = device_plan;
      parameters_.keep = place_of(last_used_);
    }
  }
  kernel_.launch(Entry::run, parameters_, parameters.messages.first_block, stream);
}

void SignalPad::resume(Handle stream) {
  if (parameters_.keep != nullptr)
    parameters_.device_plan = std::exchange(parameters_.keep, nullptr);
  kernel_.resume(stream);
}

}  // namespace convoy::gpu
