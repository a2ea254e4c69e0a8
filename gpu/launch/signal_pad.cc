#include "gpu/launch/signal_pad.h"

#include <cstring>

namespace convoy::gpu {

std::unique_ptr<SignalPad> SignalPad::make(Device& device, char* memory) {
  HostBuffer pinned(device, ParkingKernel::kPinnedBytes + DevicePlan::kMaxBytes,
                    HostBuffer::Use::bounce);
  char* for_kernels = address_for_kernels(device, pinned.address());
  if (for_kernels == nullptr) return nullptr;
  return std::unique_ptr<SignalPad>(new SignalPad(device, memory, std::move(pinned), for_kernels));
}

SignalPad::SignalPad(Device& device, char* memory, HostBuffer pinned, char* for_kernels)
    : memory_(memory),
      pinned_(std::move(pinned)),
      pinned_for_kernels_(for_kernels),
      kernel_(device, pinned_.address(), for_kernels) {}

void SignalPad::zero(GpuQueue& queue, uint64_t bytes) const {
  const Operand all{memory_};
  // Anything xor itself is 0.
  queue.run({Kernel::bxor_u8, {{bytes, 0, 2, 1}}, {all, all, all}});
}

void SignalPad::clear(GpuQueue& queue, uint32_t epoch) {
  zero(queue, kFlagBytes + kInboxBytes);
  epoch_ = epoch;
}

void SignalPad::hand_over(GpuQueue& queue) const {
  static_assert(Enqueued::kPlansAt + Enqueued::kPlans * DevicePlan::kMaxBytes <= kBytes);
  zero(queue, Enqueued::kPlansAt);
}

// A new device plan takes no copy: the kernel reads it from the host, and keeps it for the next
// time.
void SignalPad::launch(const std::vector<char>& device_plan, const RunParameters& parameters,
                       unsigned blocks, Handle stream) {
  parameters_ = parameters;
  parameters_.plan_bytes = device_plan.size();
  epoch_ = parameters.epoch;
  size_t tried = 0;
  while (tried < kPlans && plans_[(last_used_ + tried) % kPlans] != device_plan) ++tried;
  last_used_ = (tried < kPlans ? last_used_ + tried : uploads_++) % kPlans;
  parameters_.device_plan = place_of(last_used_);
  if (tried == kPlans) {
    plans_[last_used_] = device_plan;
    std::memcpy(pinned_.address() + ParkingKernel::kPinnedBytes, device_plan.data(),
                device_plan.size());
    parameters_.device_plan = pinned_for_kernels_ + ParkingKernel::kPinnedBytes;
    parameters_.keep = place_of(last_used_);
  }
  kernel_.launch(Entry::run, parameters_, blocks, stream);
}

void SignalPad::resume(Handle stream) {
  parameters_.device_plan = place_of(last_used_);
  parameters_.keep = nullptr;
  kernel_.resume(stream);
}

}  // namespace convoy::gpu
