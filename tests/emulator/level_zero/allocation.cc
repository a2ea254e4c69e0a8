// Unified shared memory, and IPC.
#include <fcntl.h>
#include <unistd.h>

#include "base/immortal.h"
#include "gpu/level_zero/api.h"
#include "tests/emulator/level_zero/face.h"

namespace emulator::ze {
namespace {

struct Owner {
  ze_context_handle_t context;
  ze_device_handle_t device;
};

// By address.
std::map<uintptr_t, Owner>& owners() { return convoy::immortal<std::map<uintptr_t, Owner>>(); }

Allocation* allocation_at(const void* address) {
  return find_allocation(reinterpret_cast<uintptr_t>(address));
}

// With "private-contexts", it keeps to the letter of the specification.
Allocation* as_seen_by(ze_context_handle_t context, const void* address) {
  Allocation* allocation = allocation_at(address);
  const bool hidden = allocation != nullptr && has_mode("private-contexts") &&
                      owners()[allocation->address].context != context;
  return hidden ? nullptr : allocation;
}

ze_result_t make(Kind kind, const Owner& owner, size_t bytes, void** address) {
  // Host memory wakes no GPU.
  Context& context =
      owner.device != nullptr ? *as_device(owner.device).context : *driver().primaries[0];
  if (owner.device != nullptr) work_on(context);
  const Result result = allocate_into(address, kind, bytes, context);
  if (result == kSuccess) owners()[reinterpret_cast<uintptr_t>(*address)] = owner;
  return result == kSuccess ? ZE_RESULT_SUCCESS : translate(result);
}

ze_result_t allocate_device(ze_context_handle_t context, const ze_device_mem_alloc_desc_t*,
                            size_t bytes, size_t, ze_device_handle_t device, void** address) {
  return make(Kind::device, {context, device}, bytes, address);
}

ze_result_t allocate_shared(ze_context_handle_t context, const ze_device_mem_alloc_desc_t*,
                            const ze_host_mem_alloc_desc_t*, size_t bytes, size_t,
                            ze_device_handle_t device, void** address) {
  return make(Kind::managed, {context, device}, bytes, address);
}

ze_result_t allocate_host(ze_context_handle_t context, const ze_host_mem_alloc_desc_t* description,
                          size_t bytes, size_t, void** address) {
  const auto* pages =
      static_cast<const convoy::gpu::ze::SystemMemoryDescription*>(description->pNext);
  if (pages == nullptr) return make(Kind::pinned, {context, nullptr}, bytes, address);
  if (has_mode("old-driver")) violation("an extension is used that the driver does not list");
  const Result result = register_at(pages->address, pages->bytes, *driver().primaries[0]);
  if (result == kAlreadyRegistered) violation("mappings of system memory overlap");
  if (result != kSuccess) return translate(result);
  *address = pages->address;
  allocation_at(*address)->reached_in_place = true;
  owners()[reinterpret_cast<uintptr_t>(*address)] = {context, nullptr};
  return ZE_RESULT_SUCCESS;
}

ze_result_t free_memory(ze_context_handle_t context, void* address) {
  if (owners()[reinterpret_cast<uintptr_t>(address)].context != context)
    violation("memory is freed by another context");
  release_at(address, {Kind::device, Kind::managed, Kind::pinned, Kind::registered});
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_kind(ze_context_handle_t context, const void* address,
                     ze_memory_allocation_properties_t* properties, ze_device_handle_t* device) {
  const Allocation* allocation = as_seen_by(context, address);
  properties->type = allocation == nullptr               ? ZE_MEMORY_TYPE_UNKNOWN
                     : allocation->on_host()             ? ZE_MEMORY_TYPE_HOST
                     : allocation->kind == Kind::managed ? ZE_MEMORY_TYPE_SHARED
                                                         : ZE_MEMORY_TYPE_DEVICE;
  properties->id = 1;  // as if all were of one pool
  if (device != nullptr)
    *device = allocation != nullptr ? owners()[allocation->address].device : nullptr;
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_range(ze_context_handle_t context, const void* address, void** base,
                      size_t* bytes) {
  if (as_seen_by(context, address) == nullptr) return ZE_RESULT_ERROR_UNKNOWN;
  range_of(base, bytes, address);
  return ZE_RESULT_SUCCESS;
}

constexpr size_t kAfterDescriptor = 8;

// With "opaque-handles", the driver fetches the descriptor from the exporter by itself.
size_t descriptor_at() { return has_mode("opaque-handles") ? sizeof(int) : 0; }

ze_result_t get_descriptor(ze_context_handle_t, ze_ipc_mem_handle_t handle, uint64_t* descriptor) {
  *descriptor = read_at<int>(handle.data, descriptor_at());
  return ZE_RESULT_SUCCESS;
}

// The descriptor stays the driver's.
ze_result_t get_handle(ze_context_handle_t, const void* address, ze_ipc_mem_handle_t* handle) {
  std::array<char, 64> plain{};
  const Result result = export_at(plain.data(), address);
  if (result != kSuccess) return translate(result);
  const Allocation& allocation = *allocation_at(address);
  if (as_device(owners()[allocation.address].device).spans_tiles)
    violation("one handle is taken of memory that spans two tiles");
  if (fcntl(allocation.file, F_GETFD) < 0) violation("the driver's descriptor has been closed");
  *handle = {};
  std::memcpy(handle->data + descriptor_at(), &allocation.file, sizeof allocation.file);
  std::memcpy(handle->data + kAfterDescriptor, plain.data(), sizeof(ExportedHandle));
  return ZE_RESULT_SUCCESS;
}

ze_result_t open_handle(ze_context_handle_t context, ze_device_handle_t device,
                        ze_ipc_mem_handle_t handle, ze_ipc_memory_flags_t, void** address) {
  uint64_t id = 0;
  if (has_mode("opaque-handles")) {
    if (read_at<int>(handle.data, 0) != 0) violation("an opaque handle has been changed");
  } else if (pread(read_at<int>(handle.data, 0), &id, sizeof id, 0) != sizeof id ||
             id != read_at<ExportedHandle>(handle.data, kAfterDescriptor).id) {
    violation("a handle is opened whose descriptor is not this process's copy");
  }
  work_on(*as_device(device).context);
  const Result result = import_into(address, handle.data + kAfterDescriptor, *current_context());
  if (result == kSuccess) owners()[reinterpret_cast<uintptr_t>(*address)] = {context, device};
  return translate(result);
}

ze_result_t close_handle(ze_context_handle_t, const void* address) {
  release_at(address, {Kind::imported});
  return ZE_RESULT_SUCCESS;
}

}  // namespace
}  // namespace emulator::ze

EMULATOR_ZE_TABLE(Mem, mem) {
  using namespace emulator::ze;  // NOLINT(google-build-using-namespace)
  table->pfnAllocDevice = kLocked<allocate_device>;
  table->pfnAllocShared = kLocked<allocate_shared>;
  table->pfnAllocHost = kLocked<allocate_host>;
  table->pfnFree = kLocked<free_memory>;
  table->pfnGetAllocProperties = kLocked<get_kind>;
  table->pfnGetAddressRange = kLocked<get_range>;
  table->pfnGetIpcHandle = kLocked<get_handle>;
  table->pfnOpenIpcHandle = kLocked<open_handle>;
  table->pfnCloseIpcHandle = kLocked<close_handle>;
  return ZE_RESULT_SUCCESS;
}

// The installed header may predate this table, whose second entry is that conversion.
__attribute__((visibility("default"))) int fill_mem_exp(int version, void** table) __asm__(
    "zeGetMemExpProcAddrTable");
int fill_mem_exp(int /*version*/, void** table) {
  table[1] = reinterpret_cast<void*>(emulator::ze::kLocked<emulator::ze::get_descriptor>);
  return 0;
}
