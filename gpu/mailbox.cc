#include "gpu/mailbox.h"

#include <cstring>

namespace convoy::gpu {

std::unique_ptr<Mailbox> Mailbox::make(Device& device, char* memory) {
  HostBuffer pinned(device, ParkingKernel::kPinnedBytes + Program::kMaxBytes,
                    HostBuffer::Use::bounce);
  char* for_kernels = address_for_kernels(device, pinned.address());
  if (for_kernels == nullptr) return nullptr;
  return std::unique_ptr<Mailbox>(new Mailbox(device, memory, std::move(pinned), for_kernels));
}

Mailbox::Mailbox(Device& device, char* memory, HostBuffer pinned, char* for_kernels)
    : memory_(memory),
      pinned_(std::move(pinned)),
      pinned_for_kernels_(for_kernels),
      kernel_(device, pinned_.address(), for_kernels) {}

void Mailbox::zero(GpuQueue& queue, uint64_t bytes) const {
  const Operand all{memory_};
  // Anything xor itself is 0.
  queue.run({Kernel::bxor_u8, {{bytes, 0, 2, 1}}, {all, all, all}});
}

void Mailbox::clear(GpuQueue& queue, uint32_t epoch) {
  zero(queue, kFlagBytes + kInboxBytes);
  epoch_ = epoch;
}

void Mailbox::hand_over(GpuQueue& queue) {
  static_assert(Enqueued::kProgramsAt + Enqueued::kPrograms * Program::kMaxBytes <= kBytes);
  zero(queue, Enqueued::kProgramsAt);
  epoch_ = kNew;
  programs_ = {};
}

// A new program takes no copy: the kernel reads it from the host, and keeps it for the next time.
void Mailbox::launch(const std::vector<char>& program, const RunParameters& parameters,
                     unsigned blocks, Handle stream) {
  parameters_ = parameters;
  parameters_.program_bytes = program.size();
  epoch_ = parameters.epoch;
  size_t tried = 0;
  while (tried < kPrograms && programs_[(last_used_ + tried) % kPrograms] != program) ++tried;
  last_used_ = (tried < kPrograms ? last_used_ + tried : uploads_++) % kPrograms;
  parameters_.program = place_of(last_used_);
  if (tried == kPrograms) {
    programs_[last_used_] = program;
    std::memcpy(pinned_.address() + ParkingKernel::kPinnedBytes, program.data(), program.size());
    parameters_.program = pinned_for_kernels_ + ParkingKernel::kPinnedBytes;
    parameters_.keep = place_of(last_used_);
  }
  kernel_.launch(Entry::run, parameters_, blocks, stream);
}

void Mailbox::resume(Handle stream) {
  parameters_.program = place_of(last_used_);
  parameters_.keep = nullptr;
  kernel_.resume(stream);
}

}  // namespace convoy::gpu
