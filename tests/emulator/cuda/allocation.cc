// Allocating, classifying, pinning and sharing memory.
#include <unistd.h>

#include <cstring>

#include "tests/emulator/cuda/face.h"
#include "tests/emulator/memory.h"

using namespace emulator;        // NOLINT(google-build-using-namespace)
using namespace emulator::cuda;  // NOLINT(google-build-using-namespace)

namespace {

template <class Pointer>
CUresult allocate_into(Pointer* pointer, Kind kind, size_t bytes) {
  return with_context([&](Context& context) {
    if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
    const Allocation* made =
        allocate(kind, bytes, context.gpu, kind == Kind::pool ? nullptr : &context);
    if (made == nullptr) return CUDA_ERROR_OUT_OF_MEMORY;
    *pointer = (Pointer)made->address;  // NOLINT: an integer or a pointer
    return CUDA_SUCCESS;
  });
}

// It does not wait for queued work, which the driver only may do.
CUresult release_at(uintptr_t address, std::initializer_list<Kind> kinds) {
  return with_context([&](Context&) {
    Allocation* allocation = find_allocation(address);
    if (allocation == nullptr || allocation->address != address ||
        std::count(kinds.begin(), kinds.end(), allocation->kind) == 0) {
      violation("memory is released twice, after a reset, or by the wrong call");
    }
    if (allocation->kind == Kind::imported) {
      if (--allocation->opened > 0) return CUDA_SUCCESS;
    } else if (allocation->header != nullptr && allocation->header->importers > 0) {
      violation("memory is freed while another process has it open");
    }
    release(*allocation);
    return CUDA_SUCCESS;
  });
}

template <class T>
void answer(void* place, T value) {
  std::memcpy(place, &value, sizeof value);
}

void describe(const Allocation* allocation, CUpointer_attribute attribute, void* place) {
  const Allocation a = allocation == nullptr ? Allocation{} : *allocation;
  const auto range =
      a.kind == Kind::mapped ? reservation_of(a.address) : std::pair(a.address, a.bytes);
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      if (allocation == nullptr) return answer(place, 0U);
      return answer(place, a.on_host() ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:  // the width is not promised
      return answer(place, a.kind == Kind::managed);
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return answer(place, handle_of(a.context));
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return answer(place, allocation == nullptr ? CU_DEVICE_INVALID : ordinal_of(a.gpu));
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
      return answer(place, a.id);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return answer(place, range.first);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return answer(place, range.second);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
      return answer(place, allocation != nullptr && a.kind == Kind::device ? 1 : 0);
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
      return answer(place, 0U);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
      return answer(place, a.kind == Kind::pool ? handle_of(driver().primaries[0].get()) : nullptr);
    default:
      violation("pointer attribute " + std::to_string(attribute) + " is not emulated");
  }
}

}  // namespace

CUresult cuMemAlloc_v2(CUdeviceptr* pointer, size_t bytes) {
  // A program's own buffers are rarely whole sharing units, and Convoy's scratch always is.
  if (machine().profile.refuses("alloc") && bytes % kSharingUnit == 0)
    return CUDA_ERROR_OUT_OF_MEMORY;
  return allocate_into(pointer, Kind::device, bytes);
}

CUresult cuMemAllocManaged(CUdeviceptr* pointer, size_t bytes, unsigned /*flags*/) {
  return allocate_into(pointer, Kind::managed, bytes);
}

CUresult cuMemAllocAsync(CUdeviceptr* pointer, size_t bytes, CUstream /*stream*/) {
  return allocate_into(pointer, Kind::pool, bytes);
}

CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  return allocate_into(pointer, Kind::pinned, bytes);
}

CUresult cuMemFree_v2(CUdeviceptr pointer) {
  return release_at(pointer, {Kind::device, Kind::managed, Kind::pool});
}

CUresult cuMemFreeHost(void* pointer) {
  return release_at(reinterpret_cast<uintptr_t>(pointer), {Kind::pinned});
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** places,
                                CUdeviceptr pointer) {
  return with_driver([&] {
    if (sticky_error() != CUDA_SUCCESS) return sticky_error();
    for (unsigned i = 0; i < count; ++i)
      describe(find_allocation(pointer), attributes[i], places[i]);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemHostRegister_v2(void* pointer, size_t bytes, unsigned flags) {
  return with_context([&](Context& context) {
    if ((reinterpret_cast<uintptr_t>(pointer) | bytes) % 4096 != 0)
      violation("registering part of a page");
    if ((flags & CU_MEMHOSTREGISTER_DEVICEMAP) == 0) violation("registering without DEVICEMAP");
    if (machine().profile.refuses("pin")) return CUDA_ERROR_NOT_SUPPORTED;
    return register_host_memory(pointer, bytes, context) == nullptr
               ? CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED
               : CUDA_SUCCESS;
  });
}

CUresult cuMemHostUnregister(void* pointer) {
  return release_at(reinterpret_cast<uintptr_t>(pointer), {Kind::registered});
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr* mapped, void* pointer, unsigned flags) {
  return with_context([&](Context&) {
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    const Allocation* allocation = find_allocation(address);
    if (flags != 0 || allocation == nullptr || !allocation->on_host())
      return CUDA_ERROR_INVALID_VALUE;
    *mapped =
        allocation->alias == 0 ? address : allocation->alias + (address - allocation->address);
    return CUDA_SUCCESS;
  });
}

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr pointer) {
  return with_context([&](Context&) {
    const Allocation* allocation = find_allocation(pointer);
    if (allocation == nullptr || allocation->kind != Kind::device) return CUDA_ERROR_INVALID_VALUE;
    if (machine().profile.refuses("export")) return CUDA_ERROR_NOT_SUPPORTED;
    // An interior pointer silently gives the handle of the base.
    *handle = {};
    answer(handle, export_allocation(*allocation));
    return CUDA_SUCCESS;
  });
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr* pointer, CUipcMemHandle handle, unsigned flags) {
  return with_context([&](Context& context) {
    ExportedHandle exported;
    std::memcpy(&exported, &handle, sizeof exported);
    const Profile& profile = machine().profile;
    if (exported.process == getpid()) return CUDA_ERROR_INVALID_CONTEXT;
    if (flags != CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS || profile.refuses("ipc")) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    if (profile.refuses("peer") && exported.gpu != context.gpu)
      return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    const Allocation* allocation = import_allocation(exported, context);
    if (allocation == nullptr) violation("a handle is opened after its memory was freed");
    *pointer = allocation->address;
    return CUDA_SUCCESS;
  });
}

CUresult cuIpcCloseMemHandle(CUdeviceptr pointer) { return release_at(pointer, {Kind::imported}); }

// Virtual memory management, as far as a test needs it. A handle is just the GPU's ordinal.

CUresult cuMemAddressReserve(CUdeviceptr* pointer, size_t bytes, size_t /*alignment*/,
                             CUdeviceptr /*wish*/, unsigned long long /*flags*/) {
  return with_driver([&] {
    *pointer = reserve_addresses(bytes);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes,
                     const CUmemAllocationProp* properties, unsigned long long /*flags*/) {
  *handle = properties->location.id;
  return bytes % kSharingUnit == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemMap(CUdeviceptr pointer, size_t bytes, size_t /*offset*/,
                  CUmemGenericAllocationHandle handle, unsigned long long /*flags*/) {
  return with_driver([&] {
    return allocate(Kind::mapped, bytes, driver().primaries.at(handle)->gpu, nullptr, pointer) ==
                   nullptr
               ? CUDA_ERROR_OUT_OF_MEMORY
               : CUDA_SUCCESS;
  });
}

CUresult cuMemSetAccess(CUdeviceptr pointer, size_t bytes, const CUmemAccessDesc* /*access*/,
                        size_t /*count*/) {
  return with_driver(
      [&] { return is_valid_range(pointer, bytes) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; });
}
