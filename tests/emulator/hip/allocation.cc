// Allocating, classifying, pinning and sharing memory.
#include "tests/emulator/hip/face.h"

using namespace emulator;       // NOLINT(google-build-using-namespace)
using namespace emulator::hip;  // NOLINT(google-build-using-namespace)

namespace {

Allocation* allocation_at(const void* pointer) {
  Allocation* found = find_allocation(reinterpret_cast<uintptr_t>(pointer));
  if (found != nullptr && found->beneath_the_runtime) {
    violation(
        "asked about HSA's own memory, HIP names GPU 0 and an endless range, and hangs at exit");
  }
  return found;
}

hipError_t allocate_kind(void** pointer, Kind kind, size_t bytes) {
  return with_context(
      [&](Context& context) { return allocate_into(pointer, kind, bytes, context); });
}

// These wait for every stream of the GPU.
hipError_t release_kinds(void* pointer, std::initializer_list<Kind> kinds) {
  return with_context([&](Context& context) {
    context.synchronize();
    return release_at(pointer, kinds);
  });
}

int memory_type_of(const Allocation& allocation) {
  // The type says "managed" only from 5.7.1 on.
  const bool host = allocation.on_host() || allocation.kind == Kind::managed;
  if (rocm() == 5) return host ? 0 : 1;
  return allocation.kind == Kind::managed ? 3 : host ? 1 : 2;
}

}  // namespace

hipError_t hipMalloc(void** pointer, size_t bytes) {
  return allocate_kind(pointer, Kind::device, bytes);
}

hipError_t hipExtMallocWithFlags(void** pointer, size_t bytes, unsigned flags) {
  constexpr unsigned kUncached = 3;
  if (flags > hipDeviceMallocFinegrained && (flags != kUncached || rocm() == 5)) {
    return finish(kInvalidValue);
  }
  return with_context([&](Context& context) {
    const Result result = allocate_into(pointer, Kind::device, bytes, context);
    if (result == kSuccess) allocation_at(*pointer)->fine_grained = flags != 0;
    return result;
  });
}

hipError_t hipMallocManaged(void** pointer, size_t bytes, unsigned flags) {
  if (flags != hipMemAttachGlobal) violation("managed memory is not attached globally");
  return allocate_kind(pointer, Kind::managed, bytes);
}

hipError_t hipMallocAsync(void** pointer, size_t bytes, hipStream_t /*stream*/) {
  return allocate_kind(pointer, Kind::pool, bytes);
}

hipError_t hipHostMalloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  return allocate_kind(pointer, Kind::pinned, bytes);
}

hipError_t hipFree(void* pointer) {
  return release_kinds(pointer, {Kind::device, Kind::managed, Kind::pool});
}
hipError_t hipHostFree(void* pointer) { return release_kinds(pointer, {Kind::pinned}); }
hipError_t hipHostUnregister(void* pointer) { return release_kinds(pointer, {Kind::registered}); }
hipError_t hipIpcCloseMemHandle(void* pointer) { return release_kinds(pointer, {Kind::imported}); }

hipError_t hipPointerGetAttributes(hipPointerAttribute_t* attributes, const void* pointer) {
  return with_runtime([&] {
    const Allocation* allocation = allocation_at(pointer);
    if (pointer == nullptr || (allocation == nullptr && rocm() == 5)) return kInvalidValue;
    *attributes = {};
    attributes->device = allocation == nullptr ? -2 : ordinal_of(allocation->gpu);
    if (allocation == nullptr) return kSuccess;
    // The first member, whose name differs between versions.
    const int type = memory_type_of(*allocation);
    std::memcpy(attributes, &type, sizeof type);
    attributes->isManaged = allocation->kind == Kind::managed ? 1 : 0;
    return kSuccess;
  });
}

hipError_t hipPointerGetAttribute(void* place, hipPointer_attribute attribute, void* pointer) {
  if (attribute != HIP_POINTER_ATTRIBUTE_BUFFER_ID) violation("an attribute is not emulated");
  return with_runtime([&] {
    const Allocation* allocation = allocation_at(pointer);
    const auto id = static_cast<uint32_t>(allocation == nullptr ? 0 : allocation->id);
    std::memcpy(place, &id, sizeof id);
    return allocation == nullptr ? kInvalidValue : kSuccess;
  });
}

hipError_t hipMemGetAddressRange(void** base, size_t* bytes, void* pointer) {
  return with_runtime([&] {
    return allocation_at(pointer) == nullptr ? kNotFound : range_of(base, bytes, pointer);
  });
}

hipError_t hipHostRegister(void* pointer, size_t bytes, unsigned flags) {
  if ((flags & hipHostRegisterMapped) == 0) violation("registering without hipHostRegisterMapped");
  return with_context([&](Context& context) { return register_at(pointer, bytes, context); });
}

hipError_t hipHostGetDevicePointer(void** mapped, void* pointer, unsigned flags) {
  return with_context(
      [&](Context&) { return flags != 0 ? kInvalidValue : alias_of(mapped, pointer); });
}

hipError_t hipIpcGetMemHandle(hipIpcMemHandle_t* handle, void* pointer) {
  return with_context([&](Context&) {
    const Allocation* allocation = allocation_at(pointer);
    if (allocation == nullptr || allocation->kind != Kind::device) return kInvalidValue;
    // Here the handle would carry the offset, unlike CUDA's.
    if (allocation->address != reinterpret_cast<uintptr_t>(pointer)) {
      violation("an interior pointer is exported");
    }
    if (!allocation->fine_grained && !machine().profile.shares_any_memory) {
      violation("coarse-grained memory is shared, whose cached lines a peer's writes may miss");
    }
    return export_at(handle, pointer);
  });
}

hipError_t hipIpcOpenMemHandle(void** pointer, hipIpcMemHandle_t handle, unsigned flags) {
  return with_context([&](Context& context) {
    return flags != (rocm() == 5 ? 0 : 1) ? kInvalidValue : import_into(pointer, &handle, context);
  });
}

// Virtual memory management, as far as a test needs it. A handle is just the GPU's ordinal.

hipError_t hipMemAddressReserve(void** pointer, size_t bytes, size_t /*alignment*/, void* /*wish*/,
                                unsigned long long /*flags*/) {
  return with_runtime([&] { *pointer = reinterpret_cast<void*>(reserve_addresses(bytes)); });
}

hipError_t hipMemCreate(hipMemGenericAllocationHandle_t* handle, size_t /*bytes*/,
                        const hipMemAllocationProp* properties, unsigned long long /*flags*/) {
  *handle = reinterpret_cast<hipMemGenericAllocationHandle_t>(intptr_t{properties->location.id});
  return hipSuccess;
}

hipError_t hipMemMap(void* pointer, size_t bytes, size_t /*offset*/,
                     hipMemGenericAllocationHandle_t handle, unsigned long long /*flags*/) {
  return with_runtime(
      [&] { return map_piece(pointer, bytes, reinterpret_cast<uintptr_t>(handle)); });
}

hipError_t hipMemSetAccess(void* pointer, size_t bytes, const hipMemAccessDesc* /*access*/,
                           size_t /*count*/) {
  return with_runtime([&] {
    return is_valid_range(reinterpret_cast<uintptr_t>(pointer), bytes) ? kSuccess : kInvalidValue;
  });
}
