// Level Zero's ABI, declared here since systems with a loader often lack its headers.
// tests/unit/level_zero_abi_test.cc compares it with the header that is installed.
#pragma once

#include <array>
#include <cstdint>

#include "gpu/context.h"

namespace convoy::gpu::ze {

constexpr int kNotReady = 1;
constexpr int kDeviceLost = 0x70000001;
constexpr int kUnsupported = 0x78000003;
constexpr int kInvalidArgument = 0x78000004;
constexpr uint32_t kIntel = 0x8086;

// How each of its structures starts.
template <uint32_t Type>
struct Header {
  uint32_t type = Type;
  const void* next = nullptr;
};

struct DeviceProperties {
  static constexpr uint32_t kGpu = 1;

  Header<0x3> header;
  uint32_t kind;
  uint32_t vendor;
  std::array<uint32_t, 18> unused;
  Uuid uuid;
  std::array<char, 256> name;
};

struct ModuleProperties {
  static constexpr uint32_t kFp64 = 2;

  Header<0x5> header;
  uint32_t spirv_version;
  uint32_t flags;
  std::array<uint32_t, 9> unused;
};

struct QueueGroupProperties {
  static constexpr uint32_t kCompute = 1;

  Header<0x6> header;
  uint32_t flags;
  size_t fill_bytes;
  uint32_t queues;
};

struct PciProperties {
  Header<0x10008> header;
  uint32_t domain;
  uint32_t bus;
  uint32_t device;
  std::array<uint32_t, 5> unused;
};

struct EdgeProperties {
  Header<0x2000c> header;
  Uuid uuid;
  std::array<char, 256> model;
  std::array<uint32_t, 5> unused;
};

struct AllocationProperties {
  enum Kind : uint32_t { unknown, host, device, shared };

  Header<0x17> header;
  uint32_t kind;
  uint64_t id;
  uint64_t page_bytes;
};

struct ExtensionProperties {
  std::array<char, 256> name;
  uint32_t version;
};

struct ContextDescription {
  Header<0xd> header;
  uint32_t flags;
};

struct QueueDescription {
  static constexpr uint32_t kAsynchronous = 2;
  static constexpr uint32_t kHighPriority = 2;

  Header<0xe> header;
  uint32_t group;
  uint32_t index;
  uint32_t flags;
  uint32_t mode;
  uint32_t priority;
};

struct EventPoolDescription {
  static constexpr uint32_t kHostVisible = 1;

  Header<0x10> header;
  uint32_t flags;
  uint32_t count;
};

struct EventDescription {
  static constexpr uint32_t kHostScope = 4;

  Header<0x11> header;
  uint32_t index;
  uint32_t signal;
  uint32_t wait;
};

// Of device memory, and of a mapping of another process's.
constexpr uint32_t kUncached = 2;

struct DeviceMemoryDescription {
  Header<0x15> header;
  uint32_t flags;
  uint32_t ordinal;
};

struct HostMemoryDescription {
  Header<0x16> header;
  uint32_t flags;
};

struct SystemMemoryDescription {
  static constexpr const char* kExtension = "ZE_extension_external_memmap_sysmem";

  Header<0x20037> header;
  void* address;
  uint64_t bytes;
};

struct ModuleDescription {
  Header<0x1b> header;
  uint32_t format;  // 0 is SPIR-V
  size_t bytes;
  const void* image;
  const char* options;
  const void* constants;
};

// Without the first, offsets are of 32 bits. Without the second, an average differs from the
// host's.
constexpr const char* kSpirvOptions =
    "-ze-opt-greater-than-4GB-buffer-required -ze-fp32-correctly-rounded-divide-sqrt";

struct KernelDescription {
  Header<0x1d> header;
  uint32_t flags;
  const char* name;
};

constexpr uint32_t kReachesHostAndDevice = 3;
constexpr uint32_t kReachesShared = 4;
using GroupCount = std::array<uint32_t, 3>;
using IpcBytes = decltype(IpcHandle::bytes);

// clang-format off
#define CONVOY_ZE_CALLS(X) \
  X(zeInit, uint32_t) X(zeDriverGet, uint32_t*, Handle*) \
  X(zeDriverGetExtensionProperties, Handle, uint32_t*, ExtensionProperties*) \
  X(zeDeviceGet, Handle, uint32_t*, Handle*) X(zeDeviceGetSubDevices, Handle, uint32_t*, Handle*) \
  X(zeDeviceGetProperties, Handle, DeviceProperties*) \
  X(zeDeviceGetModuleProperties, Handle, ModuleProperties*) \
  X(zeDeviceGetCommandQueueGroupProperties, Handle, uint32_t*, QueueGroupProperties*) \
  X(zeContextCreate, Handle, const ContextDescription*, Handle*) X(zeContextDestroy, Handle) \
  X(zeMemGetAllocProperties, Handle, const void*, AllocationProperties*, Handle*) \
  X(zeMemGetAddressRange, Handle, const void*, void**, size_t*) \
  X(zeMemAllocDevice, Handle, const DeviceMemoryDescription*, size_t, size_t, Handle, void**) \
  X(zeMemAllocShared, Handle, const DeviceMemoryDescription*, const HostMemoryDescription*, \
    size_t, size_t, Handle, void**) \
  X(zeMemAllocHost, Handle, const HostMemoryDescription*, size_t, size_t, void**) \
  X(zeMemFree, Handle, void*) X(zeMemGetIpcHandle, Handle, const void*, IpcBytes*) \
  X(zeMemOpenIpcHandle, Handle, Handle, IpcBytes, uint32_t, void**) \
  X(zeMemCloseIpcHandle, Handle, const void*) \
  X(zeCommandListCreateImmediate, Handle, Handle, const QueueDescription*, Handle*) \
  X(zeCommandListDestroy, Handle) X(zeCommandListAppendBarrier, Handle, Handle, uint32_t, Handle*) \
  X(zeCommandListAppendWaitOnEvents, Handle, uint32_t, Handle*) \
  X(zeCommandListAppendMemoryCopy, Handle, void*, const void*, size_t, Handle, uint32_t, Handle*) \
  X(zeCommandListAppendLaunchKernel, Handle, Handle, const GroupCount*, Handle, uint32_t, Handle*) \
  X(zeEventPoolCreate, Handle, const EventPoolDescription*, uint32_t, Handle*, Handle*) \
  X(zeEventCreate, Handle, const EventDescription*, Handle*) X(zeEventQueryStatus, Handle) \
  X(zeEventHostSynchronize, Handle, uint64_t) X(zeEventHostReset, Handle) \
  X(zeModuleCreate, Handle, Handle, const ModuleDescription*, Handle*, Handle*) \
  X(zeModuleDestroy, Handle) X(zeKernelCreate, Handle, const KernelDescription*, Handle*) \
  X(zeKernelDestroy, Handle) X(zeKernelSetGroupSize, Handle, uint32_t, uint32_t, uint32_t) \
  X(zeKernelSetIndirectAccess, Handle, uint32_t) \
  X(zeKernelSetArgumentValue, Handle, uint32_t, size_t, const void*)
// They only inform, and old loaders lack them.
#define CONVOY_ZE_OPTIONAL_CALLS(X) \
  X(zeDevicePciGetPropertiesExt, Handle, PciProperties*) \
  X(zeDeviceGetFabricVertexExp, Handle, Handle*) \
  X(zeFabricEdgeGetExp, Handle, Handle, uint32_t*, Handle*) \
  X(zeFabricEdgeGetPropertiesExp, Handle, EdgeProperties*)
// clang-format on

// The entry points of libze_loader.
struct Api {
#define CONVOY_MEMBER(call, ...) int (*call)(__VA_ARGS__) = nullptr;  // NOLINT
  CONVOY_ZE_CALLS(CONVOY_MEMBER)
  CONVOY_ZE_OPTIONAL_CALLS(CONVOY_MEMBER)
#undef CONVOY_MEMBER
  // Null before Level Zero 1.6.
  int (*zeMemGetFileDescriptorFromIpcHandleExp)(Handle, IpcBytes, uint64_t*) = nullptr;

  // Returns the name of an entry point that the library lacks, or null.
  const char* bind(void* library);
};

#define CONVOY_ZE(api, call, ...) \
  Status { #call, (api).call != nullptr ? (api).call(__VA_ARGS__) : kUnsupported }

std::string describe(const Status& status);

// For the calls that give a count when asked without an array. Empty if the call fails.
template <class T, class Call, class... Owners>
std::vector<T> list_of(Call call, Owners... owners) {
  uint32_t count = 0;
  if (call == nullptr || call(owners..., &count, nullptr) != 0 || count == 0) return {};
  std::vector<T> all(count);
  all.resize(call(owners..., &count, all.data()) == 0 ? count : 0);
  return all;
}

}  // namespace convoy::gpu::ze
