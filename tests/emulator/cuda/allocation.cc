// Allocating, classifying, pinning and sharing memory.
#include <unistd.h>

#include <cstring>
#include <set>

#include "base/immortal.h"
#include "tests/emulator/cuda/face.h"
#include "tests/emulator/memory.h"

using namespace emulator;        // NOLINT(google-build-using-namespace)
using namespace emulator::cuda;  // NOLINT(google-build-using-namespace)

namespace {

template <class Pointer>
CUresult allocate_kind(Pointer* pointer, Kind kind, size_t bytes) {
  return with_context(
      [&](Context& context) { return allocate_into(untyped(pointer), kind, bytes, context); });
}

CUresult release_kinds(void* pointer, std::initializer_list<Kind> kinds) {
  return with_context([&](Context&) { return release_at(pointer, kinds); });
}

// What was last registered without DEVICEMAP.
std::set<void*>& unmapped() { return convoy::immortal<std::set<void*>>(); }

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
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
      return answer(place, a.sync_memops);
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
  return allocate_kind(pointer, Kind::device, bytes);
}

CUresult cuMemAllocManaged(CUdeviceptr* pointer, size_t bytes, unsigned /*flags*/) {
  return allocate_kind(pointer, Kind::managed, bytes);
}

CUresult cuMemAllocAsync(CUdeviceptr* pointer, size_t bytes, CUstream /*stream*/) {
  return allocate_kind(pointer, Kind::pool, bytes);
}

CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  return allocate_kind(pointer, Kind::pinned, bytes);
}

CUresult cuMemFree_v2(CUdeviceptr pointer) {
  return release_kinds(as_pointer(pointer), {Kind::device, Kind::managed, Kind::pool});
}

CUresult cuMemFreeHost(void* pointer) { return release_kinds(pointer, {Kind::pinned}); }

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** places,
                                CUdeviceptr pointer) {
  return with_driver([&] {
    if (sticky_error() != kSuccess) return sticky_error();
    for (unsigned i = 0; i < count; ++i)
      describe(find_allocation(pointer), attributes[i], places[i]);
    return kSuccess;
  });
}

CUresult cuPointerSetAttribute(const void* value, CUpointer_attribute attribute,
                               CUdeviceptr pointer) {
  if (attribute != CU_POINTER_ATTRIBUTE_SYNC_MEMOPS || *static_cast<const unsigned*>(value) != 1) {
    violation("setting that attribute is not emulated");
  }
  return with_context([&](Context&) { return set_sync_memops(as_pointer(pointer)); });
}

CUresult cuMemHostRegister_v2(void* pointer, size_t bytes, unsigned flags) {
  const bool is_mapped = (flags & CU_MEMHOSTREGISTER_DEVICEMAP) != 0;
  // Open MPI pins a few bytes to see whether it can.
  if (flags == 0 && bytes < 4096) return CUDA_ERROR_NOT_SUPPORTED;
  // UCX pins the start of a page, and does not survive a refusal.
  if (!is_mapped) bytes = (bytes + 4095) / 4096 * 4096;
  return with_context([&](Context& context) {
    is_mapped ? void(unmapped().erase(pointer)) : void(unmapped().insert(pointer));
    return register_at(pointer, bytes, context);
  });
}

CUresult cuMemHostUnregister(void* pointer) { return release_kinds(pointer, {Kind::registered}); }

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr* mapped, void* pointer, unsigned flags) {
  return with_context([&](Context&) {
    const bool is_refused = flags != 0 || unmapped().count(pointer) > 0;
    return is_refused ? kInvalidValue : alias_of(untyped(mapped), pointer);
  });
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr* base, size_t* bytes, CUdeviceptr pointer) {
  return with_context(
      [&](Context&) { return range_of(untyped(base), bytes, as_pointer(pointer)); });
}

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr pointer) {
  return with_context([&](Context&) { return export_at(handle, as_pointer(pointer)); });
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr* pointer, CUipcMemHandle handle, unsigned flags) {
  return with_context([&](Context& context) {
    if (flags != CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) return kInvalidValue;
    return import_into(untyped(pointer), &handle, context);
  });
}

CUresult cuIpcCloseMemHandle(CUdeviceptr pointer) {
  return release_kinds(as_pointer(pointer), {Kind::imported});
}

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
  return with_driver([&] { return map_piece(as_pointer(pointer), bytes, handle); });
}

CUresult cuMemSetAccess(CUdeviceptr pointer, size_t bytes, const CUmemAccessDesc* /*access*/,
                        size_t /*count*/) {
  return with_driver(
      [&] { return is_valid_range(pointer, bytes) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; });
}
