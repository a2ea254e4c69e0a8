// Built by nvcc into machine code and PTX, and by clang, without CUDA's headers, into PTX that old
// drivers and GPUs accept.
#include "gpu/kernels/kernels.h"

// Without this, indexing the parameter would copy it for every thread.
#if defined(__NVCC__) && (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1107) && \
    __CUDA_ARCH__ >= 700
#define CONVOY_PARAMETER const __grid_constant__
#else
#define CONVOY_PARAMETER const
#endif

#ifndef __NVCC__
#include <__clang_cuda_builtin_vars.h>
#endif

namespace convoy::gpu {
namespace {

struct Cuda {
  static CONVOY_KERNEL_PART unsigned item() { return blockIdx.x; }
  static CONVOY_KERNEL_PART uint64_t thread() { return blockIdx.y * blockDim.x + threadIdx.x; }
  static CONVOY_KERNEL_PART uint64_t threads() { return gridDim.y * blockDim.x; }
  template <class T>
  static CONVOY_KERNEL_PART T load(const char* address) {
    return *reinterpret_cast<const T*>(address);
  }
  template <class T>
  static CONVOY_KERNEL_PART void store(char* address, T value) {
    *reinterpret_cast<T*>(address) = value;
  }
};

}  // namespace

#define CONVOY_DEFINE(Op, Type)                                                                   \
  extern "C" __attribute__((global)) void convoy_##Op##_##Type(CONVOY_PARAMETER CombineBatch b) { \
    combine<Cuda, op::Op, type::Type>(b);                                                         \
  }
CONVOY_KERNELS(CONVOY_DEFINE)

extern "C" __attribute__((global)) void convoy_move(CONVOY_PARAMETER MoveBatch b) { move<Cuda>(b); }

}  // namespace convoy::gpu
