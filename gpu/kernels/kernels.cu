// Built by nvcc into machine code and PTX; by clang, without CUDA's headers, into PTX that old
// drivers and GPUs accept; and by clang, without ROCm's, into AMD code objects.
#include "gpu/kernels/kernels.h"

// Without this, indexing the parameter would copy it for every thread.
#if defined(__NVCC__) && (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1107) && \
    __CUDA_ARCH__ >= 700
#define CONVOY_PARAMETER const __grid_constant__
#else
#define CONVOY_PARAMETER const
#endif

#ifdef __HIP__
#define CONVOY_KERNEL \
  extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, kThreadsPerBlock))) void
#else
#define CONVOY_KERNEL extern "C" __attribute__((global)) void
#ifndef __NVCC__
#include <__clang_cuda_builtin_vars.h>
#endif
#endif

namespace convoy::gpu {
namespace {

struct Gpu {
#ifdef __HIP__
  static CONVOY_KERNEL_PART unsigned item() { return __builtin_amdgcn_workgroup_id_x(); }
  static CONVOY_KERNEL_PART uint64_t thread() {
    return __builtin_amdgcn_workgroup_id_y() * kThreadsPerBlock + __builtin_amdgcn_workitem_id_x();
  }
  // The grid's size is in threads, and a block has one in this direction.
  static CONVOY_KERNEL_PART uint64_t threads() {
    return __builtin_amdgcn_grid_size_y() * kThreadsPerBlock;
  }
#else
  static CONVOY_KERNEL_PART unsigned item() { return blockIdx.x; }
  static CONVOY_KERNEL_PART uint64_t thread() { return blockIdx.y * blockDim.x + threadIdx.x; }
  static CONVOY_KERNEL_PART uint64_t threads() { return gridDim.y * blockDim.x; }
#endif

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

#define CONVOY_DEFINE(Op, Type)                                         \
  CONVOY_KERNEL convoy_##Op##_##Type(CONVOY_PARAMETER CombineBatch b) { \
    combine<Gpu, op::Op, type::Type>(b);                                \
  }
CONVOY_KERNELS(CONVOY_DEFINE)

CONVOY_KERNEL convoy_move(CONVOY_PARAMETER MoveBatch b) { move<Gpu>(b); }

}  // namespace convoy::gpu
