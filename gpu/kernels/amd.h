// What team.h asks of a GPU, in the built-ins that clang has for AMD's.
#pragma once

#include "gpu/kernels/team.h"

#define CONVOY_PARAMETER const
#define CONVOY_KERNEL \
  extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, kThreadsPerBlock))) void

namespace convoy::gpu {

struct Hardware {
  static CONVOY_KERNEL_PART unsigned thread() { return __builtin_amdgcn_workitem_id_x(); }
  static CONVOY_KERNEL_PART unsigned block() { return __builtin_amdgcn_workgroup_id_x(); }
  static CONVOY_KERNEL_PART unsigned blocks() {
    return __builtin_amdgcn_grid_size_x() / kThreadsPerBlock;
  }

  // The compiler cannot tell that of an address which was itself loaded.
  template <class T>
  static CONVOY_KERNEL_PART T* in_global_memory(T* address) {
    return (T*)(__attribute__((address_space(1))) T*)reinterpret_cast<uint64_t>(address);
  }

  // The kernel's one parameter. Indexing the argument itself would copy it for every thread.
  template <class T>
  static CONVOY_KERNEL_PART const T& parameter(const T& /*argument*/) {
    return *(const T*)__builtin_amdgcn_kernarg_segment_ptr();
  }

  // A fence within the block may leave stores on their way, and another wavefront's release would
  // not wait for those. So each waits for its own here.
  static CONVOY_KERNEL_PART void barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
#ifdef __GFX9__
    __builtin_amdgcn_s_waitcnt(0);
#endif
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  }
  static CONVOY_KERNEL_PART bool any(bool vote) {
    __attribute__((shared)) bool found;
    if (thread() == 0) found = false;
    barrier();
    if (vote) __hip_atomic_store(&found, true, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
    barrier();
    const bool result = found;
    barrier();
    return result;
  }

  static CONVOY_KERNEL_PART uint64_t peek(const uint64_t* address) {
    return __atomic_load_n(in_global_memory(address), __ATOMIC_RELAXED);
  }
  static CONVOY_KERNEL_PART void poke(uint64_t* address, uint64_t word) {
    __atomic_store_n(in_global_memory(address), word, __ATOMIC_RELAXED);
  }
  static CONVOY_KERNEL_PART Pack<uint64_t> peek_pair(const uint64_t* address) {
    return {{peek(address), peek(address + 1)}};
  }
  static CONVOY_KERNEL_PART void poke_pair(uint64_t* address, Pack<uint64_t> words) {
    poke(address, words[0]);
    poke(address + 1, words[1]);
  }
  // An acquire invalidates caches that the program's kernels use too, so a wait has only one.
  static CONVOY_KERNEL_PART uint64_t poll(const uint64_t* address) { return peek(address); }
  static CONVOY_KERNEL_PART void acquire(bool has_polled) {
    if (has_polled) __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "");
    barrier();
  }
  static CONVOY_KERNEL_PART void release() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "");
#ifdef __GFX9__
    // Where it sees no store pending, LLVM drops the fence's wait for the cache's write-back.
    asm volatile("s_waitcnt vmcnt(0)" : : : "memory");
#endif
  }

  static CONVOY_KERNEL_PART uint32_t ticks() {
#if __has_builtin(__builtin_readsteadycounter)
    return __builtin_readsteadycounter();
#else
    return __builtin_amdgcn_s_memrealtime();
#endif
  }
  static CONVOY_KERNEL_PART uint64_t high_product(uint64_t a, uint64_t b) {
    return static_cast<unsigned __int128>(a) * b >> 64U;
  }
};

}  // namespace convoy::gpu
