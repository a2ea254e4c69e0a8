// What team.h asks of a GPU for the kernels that never wait, in SPIR-V's built-ins.
#pragma once

#include "gpu/kernels/team.h"

#define CONVOY_KERNEL extern "C" __attribute__((global)) void

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
__attribute__((device, const)) unsigned long __spirv_BuiltInLocalInvocationId(int);
__attribute__((device, const)) unsigned long __spirv_BuiltInWorkgroupId(int);
__attribute__((device, const)) unsigned long __spirv_BuiltInNumWorkgroups(int);
__attribute__((device, const)) unsigned long __spirv_ocl_u_mul_hi(unsigned long, unsigned long);
__attribute__((device, convergent)) void __spirv_ControlBarrier(int, int, int);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace convoy::gpu {

struct Hardware {
  static CONVOY_KERNEL_PART unsigned thread() { return __spirv_BuiltInLocalInvocationId(0); }
  static CONVOY_KERNEL_PART unsigned block() { return __spirv_BuiltInWorkgroupId(0); }
  static CONVOY_KERNEL_PART unsigned blocks() { return __spirv_BuiltInNumWorkgroups(0); }

  template <class T>
  static CONVOY_KERNEL_PART T* in_global_memory(T* address) {
    return (T*)(__attribute__((address_space(1))) T*)reinterpret_cast<uint64_t>(address);
  }

  static CONVOY_KERNEL_PART uint64_t high_product(uint64_t a, uint64_t b) {
    return __spirv_ocl_u_mul_hi(a, b);
  }

  // The batch is in host memory, which a block should read only once.
  template <class Batch>
  static CONVOY_KERNEL_PART const Batch& fetch(const uint64_t* words) {
    constexpr unsigned kWords = sizeof(Batch) / sizeof *words;
    static_assert(kWords <= kThreadsPerBlock);
    constexpr int kWorkgroup = 2;
    constexpr int kOrdersItsMemory = 0x110;
    __attribute__((shared, aligned(alignof(Batch)))) uint64_t own[kWords];
    if (thread() < kWords) own[thread()] = words[thread()];
    __spirv_ControlBarrier(kWorkgroup, kWorkgroup, kOrdersItsMemory);
    return *reinterpret_cast<const Batch*>(own);
  }
};

}  // namespace convoy::gpu
