// What team.h asks of a GPU, in PTX.
#pragma once

#include "gpu/kernels/team.h"

#ifndef __NVCC__
#include <__clang_cuda_builtin_vars.h>
#endif

#if defined(__NVCC__) && (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1107) && \
    __CUDA_ARCH__ >= 700
#define CONVOY_HAS_GRID_CONSTANT 1
#define CONVOY_PARAMETER const __grid_constant__
#else
#define CONVOY_HAS_GRID_CONSTANT 0
#define CONVOY_PARAMETER const
#endif

// Room for two blocks, which leaves half of a multiprocessor's registers to the program.
#define CONVOY_KERNEL extern "C" __attribute__((global, launch_bounds(kThreadsPerBlock, 2))) void

namespace convoy::gpu {

struct Hardware {
  // Volatile, or else what each loop derives from it would be computed ahead, and fill the
  // registers.
  static CONVOY_KERNEL_PART unsigned thread() {
    unsigned number;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(number));
    return number;
  }
  static CONVOY_KERNEL_PART unsigned block() { return blockIdx.x; }
  static CONVOY_KERNEL_PART unsigned blocks() { return gridDim.x; }

  // The compiler cannot tell that of an address which was itself loaded.
  template <class T>
  static CONVOY_KERNEL_PART T* in_global_memory(T* address) {
#ifdef __NVCC__
    return static_cast<T*>(__cvta_global_to_generic(reinterpret_cast<size_t>(address)));
#else
    return (T*)(__attribute__((address_space(1))) T*)reinterpret_cast<uint64_t>(address);
#endif
  }

  // The kernel's one parameter. Unless it is a grid constant, pointing into it would copy it for
  // every thread, so the block then makes one copy.
  template <class T>
  static CONVOY_KERNEL_PART const T& parameter(const T& argument) {
#if CONVOY_HAS_GRID_CONSTANT
    return argument;
#else
    using Word __attribute__((may_alias)) = uint64_t;
    constexpr unsigned kWords = sizeof(T) / sizeof(Word);
    static_assert(kWords <= kThreadsPerBlock);
    __attribute__((shared, aligned(alignof(T)))) static Word own[kWords];
    if (thread() < kWords) own[thread()] = reinterpret_cast<const Word*>(&argument)[thread()];
    barrier();
    return *reinterpret_cast<const T*>(own);
#endif
  }

  static CONVOY_KERNEL_PART void barrier() { __syncthreads(); }
  static CONVOY_KERNEL_PART bool any(bool vote) {
#ifdef __NVCC__
    return __syncthreads_or(vote) != 0;
#else
    return __nvvm_bar0_or(vote) != 0;
#endif
  }

  // A volatile access is a relaxed one at system scope, in a spelling that all GPUs have.
  static CONVOY_KERNEL_PART uint64_t peek(const uint64_t* address) {
    uint64_t word;
    asm volatile("ld.volatile.global.u64 %0, [%1];" : "=l"(word) : "l"(address) : "memory");
    return word;
  }
  static CONVOY_KERNEL_PART void poke(uint64_t* address, uint64_t word) {
    asm volatile("st.volatile.global.u64 [%0], %1;" : : "l"(address), "l"(word) : "memory");
  }
  static CONVOY_KERNEL_PART Pack<uint64_t> peek_pair(const uint64_t* address) {
    uint64_t first;
    uint64_t second;
    asm volatile("ld.volatile.global.v2.u64 {%0, %1}, [%2];"
                 : "=l"(first), "=l"(second)
                 : "l"(address)
                 : "memory");
    return {{first, second}};
  }
  static CONVOY_KERNEL_PART void poke_pair(uint64_t* address, Pack<uint64_t> words) {
    asm volatile("st.volatile.global.v2.u64 [%0], {%1, %2};"
                 :
                 : "l"(address), "l"(words[0]), "l"(words[1])
                 : "memory");
  }
#if __CUDA_ARCH__ >= 700
  // It empties only its multiprocessor's cache, which costs less than a fence after the wait.
  static CONVOY_KERNEL_PART uint64_t poll(const uint64_t* address) {
    uint64_t word;
    asm volatile("ld.acquire.sys.global.u64 %0, [%1];" : "=l"(word) : "l"(address) : "memory");
    return word;
  }
  static CONVOY_KERNEL_PART void acquire(bool /*has_polled*/) {}
  static CONVOY_KERNEL_PART void release() { asm volatile("fence.acq_rel.sys;" : : : "memory"); }
#else
  static CONVOY_KERNEL_PART uint64_t poll(const uint64_t* address) { return peek(address); }
  static CONVOY_KERNEL_PART void acquire(bool has_polled) {
    if (has_polled) release();
    barrier();
  }
  static CONVOY_KERNEL_PART void release() { asm volatile("membar.sys;" : : : "memory"); }
#endif

  // About a nanosecond each.
  static CONVOY_KERNEL_PART uint32_t ticks() {
    uint64_t cycles;
    asm volatile("mov.u64 %0, %%clock64;" : "=l"(cycles));
    return static_cast<uint32_t>(cycles / 2);
  }
  static CONVOY_KERNEL_PART uint64_t high_product(uint64_t a, uint64_t b) {
    asm("mul.hi.u64 %0, %0, %1;" : "+l"(a) : "l"(b));
    return a;
  }
};

}  // namespace convoy::gpu
