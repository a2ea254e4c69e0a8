#pragma once

#include <cuda.h>

#include <string>

#include "base/error.h"
#include "gpu/context.h"

// By their exact names: a name without its suffix would find an older ABI.
// clang-format off
#define CONVOY_CUDA_CALLS(X) \
  X(cuInit) X(cuGetErrorName) X(cuPointerGetAttributes) X(cuPointerSetAttribute) \
  X(cuDeviceGet) X(cuDeviceGetCount) X(cuDeviceGetName) X(cuDeviceGetAttribute) \
  X(cuDeviceGetP2PAttribute) X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease_v2) \
  X(cuCtxGetCurrent) X(cuCtxPushCurrent_v2) X(cuCtxPopCurrent_v2) \
  X(cuCtxGetFlags) X(cuThreadExchangeStreamCaptureMode) \
  X(cuMemAlloc_v2) X(cuMemAllocManaged) X(cuMemFree_v2) X(cuMemGetAddressRange_v2) X(cuMemcpyAsync) \
  X(cuMemHostRegister_v2) X(cuMemHostUnregister) X(cuMemHostGetDevicePointer_v2) \
  X(cuMemHostAlloc) X(cuMemFreeHost) \
  X(cuIpcGetMemHandle) X(cuIpcOpenMemHandle_v2) X(cuIpcCloseMemHandle) X(cuCtxEnablePeerAccess) \
  X(cuCtxGetStreamPriorityRange) X(cuStreamCreateWithPriority) \
  X(cuStreamDestroy_v2) X(cuStreamWaitEvent) X(cuStreamQuery) X(cuStreamGetCtx) \
  X(cuCtxGetDevice) X(cuCtxSynchronize) X(cuStreamIsCapturing) X(cuStreamBeginCapture_v2) \
  X(cuStreamEndCapture) X(cuGraphDestroy) X(cuGraphLaunch) X(cuGraphExecDestroy) \
  X(cuEventCreate) X(cuEventDestroy_v2) X(cuEventRecord) X(cuEventQuery) \
  X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuLaunchKernel)
// clang-format on

namespace convoy::gpu::cuda {

// The entry points of libcuda.
struct Driver {
#define CONVOY_MEMBER(call) decltype(&::call) call = nullptr;  // NOLINT(bugprone-macro-parentheses)
  CONVOY_CUDA_CALLS(CONVOY_MEMBER)
#undef CONVOY_MEMBER
  // The form that tells MIG instances apart, where the driver has it.
  CUresult (*get_uuid)(CUuuid*, CUdevice) = nullptr;
  // These two are null in older drivers.
  CUresult (*set_context_flags)(unsigned) = nullptr;
  CUresult (*instantiate)(CUgraphExec*, CUgraph, uint64_t) = nullptr;

  // Returns the name of an entry point that the library lacks, or null.
  const char* bind(void* library);

  std::string describe(const Status& status) const;
  void check(const char* call, CUresult result) const {
    if (result != CUDA_SUCCESS) fail(describe({call, result}));
  }

  // These two never fail, since they only inform.
  std::string name_of(CUdevice gpu) const;
  BusId bus_of(CUdevice gpu) const;
};

// Whether the process can no longer use CUDA.
bool is_sticky(int code);

inline CUdeviceptr device_pointer(const void* address) {
  return reinterpret_cast<CUdeviceptr>(address);
}

}  // namespace convoy::gpu::cuda
