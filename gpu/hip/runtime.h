// The HIP runtime's ABI, declared here because it must hold for ROCm 5, 6 and 7 at once, which no
// one header does. tests/unit/abi_test.cc compares it with the header that is installed.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <utility>

#include "gpu/context.h"

namespace convoy::gpu::hip {

struct PointerAttributes {
  int type;
  int device;
  void* device_pointer;
  void* host_pointer;
  int managed;
  unsigned flags;
};

constexpr int kNotReady = 600;
constexpr int kInvalidValue = 1;
constexpr int kPeerAccessAlreadyEnabled = 704;
constexpr int kOutOfMemory = 2;
constexpr int kBufferId = 7;
constexpr int kCopyByAddress = 4;
constexpr int kMultiprocessors = 63;
constexpr int kWallClockKilohertz = 10017;  // from ROCm 5.4
constexpr int kThreadLocalCapture = 1;
constexpr int kRelaxedCapture = 2;
constexpr unsigned kAttachGlobal = 1;
constexpr unsigned kNonBlocking = 1;
constexpr unsigned kPortableAndMapped = 3;
constexpr unsigned kUntimedAndReleasedToSystem = 0x80000002;
constexpr unsigned kFineGrained = 1;
constexpr unsigned kUncached = 3;  // from ROCm 6
constexpr uint32_t kXgmi = 4;
// The size that HIP gives for memory that it has not allocated.
constexpr size_t kUnknownRange = SIZE_MAX;
// Where a name such as gfx90a:xnack- starts in the device properties of ROCm 5, and of later ones.
constexpr size_t kTargetInOldProperties = 396;
constexpr size_t kTargetInNewProperties = 1160;

using IpcBytes = decltype(IpcHandle::bytes);

// clang-format off
#define CONVOY_HIP_CALLS(X) \
  X(hipRuntimeGetVersion, int*) X(hipGetLastError) X(hipPeekAtLastError) \
  X(hipGetDeviceCount, int*) X(hipGetDevice, int*) X(hipSetDevice, int) \
  X(hipDeviceGetName, char*, int, int) X(hipDeviceGetUuid, Uuid*, int) \
  X(hipDeviceGetPCIBusId, char*, int, int) X(hipStreamQuery, Handle) \
  X(hipExtGetLinkTypeAndHopCount, int, int, uint32_t*, uint32_t*) \
  X(hipThreadExchangeStreamCaptureMode, int*) X(hipDeviceGetAttribute, int*, int, int) \
  X(hipDeviceSynchronize) X(hipGetStreamDeviceId, Handle) X(hipStreamIsCapturing, Handle, int*) \
  X(hipStreamBeginCapture, Handle, int) X(hipStreamEndCapture, Handle, Handle*) \
  X(hipGraphInstantiate, Handle*, Handle, Handle*, char*, size_t) X(hipGraphDestroy, Handle) \
  X(hipGraphLaunch, Handle, Handle) X(hipGraphExecDestroy, Handle) \
  X(hipPointerGetAttributes, PointerAttributes*, const void*) \
  X(hipPointerGetAttribute, void*, int, void*) X(hipMemGetAddressRange, void**, size_t*, void*) \
  X(hipExtMallocWithFlags, void**, size_t, unsigned) X(hipMallocManaged, void**, size_t, unsigned) \
  X(hipFree, void*) X(hipHostMalloc, void**, size_t, unsigned) X(hipHostFree, void*) \
  X(hipHostRegister, void*, size_t, unsigned) X(hipHostUnregister, void*) \
  X(hipHostGetDevicePointer, void**, void*, unsigned) \
  X(hipMemcpyAsync, void*, const void*, size_t, int, Handle) \
  X(hipIpcGetMemHandle, IpcBytes*, void*) X(hipIpcOpenMemHandle, void**, IpcBytes, unsigned) \
  X(hipIpcCloseMemHandle, void*) X(hipDeviceEnablePeerAccess, int, unsigned) \
  X(hipDeviceGetStreamPriorityRange, int*, int*) \
  X(hipStreamCreateWithPriority, Handle*, unsigned, int) X(hipStreamDestroy, Handle) \
  X(hipStreamWaitEvent, Handle, Handle, unsigned) X(hipEventCreateWithFlags, Handle*, unsigned) \
  X(hipEventDestroy, Handle) X(hipEventRecord, Handle, Handle) X(hipEventQuery, Handle) \
  X(hipModuleLoadData, Handle*, const void*) X(hipModuleUnload, Handle) \
  X(hipModuleGetFunction, Handle*, Handle, const char*) \
  X(hipModuleLaunchKernel, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, Handle, void**, void**)
// clang-format on

// The entry points of libamdhip64. Any of them starts the runtime.
struct Runtime {
#define CONVOY_MEMBER(call, ...) int (*call)(__VA_ARGS__) = nullptr;  // NOLINT
  CONVOY_HIP_CALLS(CONVOY_MEMBER)
#undef CONVOY_MEMBER
  const char* (*hipGetErrorName)(int) = nullptr;
  int (*get_properties)(void*, int) = nullptr;
  size_t target_in_properties = 0;
  int major = 0;  // of the version; 0 until the runtime has started
  int minor = 0;

  bool is_at_least(int of_major, int of_minor) const {
    return std::pair(major, minor) >= std::pair(of_major, of_minor);
  }

  // Returns the name of an entry point that the library lacks, or null.
  const char* bind(void* library);

  // The program must not find an error of Convoy's in hipGetLastError(). From ROCm 7 on, its own
  // outlasts other calls, and must not be cleared either.
  template <class Function, class... Arguments>
  Status call(const char* name, Function function, Arguments... arguments) const {
    const bool pending = major >= 7 && hipPeekAtLastError() != 0;
    const int code = function(arguments...);
    if (code != 0 && !pending) hipGetLastError();
    return {name, code};
  }

  std::string describe(const Status& status) const;
  // These never fail, since they only inform.
  int gpu_count() const;
  std::string name_of(int gpu) const;
  BusId bus_of(int gpu) const;
  // Such as gfx90a.
  std::string target_of(int gpu) const;
};

#define CONVOY_HIP(runtime, function, ...) \
  (runtime).call(#function, (runtime).function, __VA_ARGS__)

// Whether the process can no longer use the GPU.
bool is_sticky(int code);

}  // namespace convoy::gpu::hip
