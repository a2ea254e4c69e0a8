// The HSA runtime beneath HIP, as far as Convoy and a program that offloads by OpenMP use it. A
// pool or agent is the ordinal of its GPU plus 1.
#include "tests/emulator/hip/face.h"

#pragma GCC visibility push(default)
#include <hsa/hsa_ext_amd.h>
#pragma GCC visibility pop

using namespace emulator;  // NOLINT(google-build-using-namespace)

namespace {

constexpr uint64_t kCpuAgent = 1000;

template <class Body>
hsa_status_t with_hsa(const Body& body) {
  const std::lock_guard lock(machine().mutex);
  if (!driver().initialised) return HSA_STATUS_ERROR_NOT_INITIALIZED;
  return result_of(body) == kSuccess ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR;
}

}  // namespace

hsa_status_t hsa_init() {
  const std::lock_guard lock(machine().mutex);
  return hip::start_runtime() == kSuccess ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR;
}

hsa_status_t hsa_system_get_info(hsa_system_info_t /*attribute*/, void* /*value*/) {
  return with_hsa([] {});
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void* value) {
  // AMD's attributes lie outside the range of the enumeration.
  int asked = 0;
  std::memcpy(&asked, &attribute, sizeof asked);
  return with_hsa([&] {
    const bool is_gpu = agent.handle != kCpuAgent;
    uint32_t answer = 0;
    if (asked == HSA_AGENT_INFO_DEVICE) {
      answer = is_gpu ? HSA_DEVICE_TYPE_GPU : HSA_DEVICE_TYPE_CPU;
    } else if (is_gpu && asked == HSA_AMD_AGENT_INFO_BDFID) {
      answer = bus_of(driver().primaries.at(agent.handle - 1)->gpu) * 256;
    } else if (asked != HSA_AMD_AGENT_INFO_DOMAIN) {
      violation("an attribute is not emulated");
    }
    std::memcpy(value, &answer, sizeof answer);
  });
}

hsa_status_t hsa_amd_pointer_info(const void* pointer, hsa_amd_pointer_info_t* info,
                                  void* (* /*allocate*/)(size_t), uint32_t* /*count*/,
                                  hsa_agent_t** /*agents*/) {
  return with_hsa([&] {
    const Allocation* found = find_allocation(reinterpret_cast<uintptr_t>(pointer));
    hsa_amd_pointer_info_t whole{};
    whole.size = std::min<uint32_t>(info->size, sizeof whole);
    // Managed and virtual memory are not of its pools.
    if (found != nullptr && found->kind != Kind::managed && found->kind != Kind::mapped) {
      whole.type = found->kind == Kind::imported ? HSA_EXT_POINTER_TYPE_IPC
                   : found->kind == Kind::registered || found->kind == Kind::alias
                       ? HSA_EXT_POINTER_TYPE_LOCKED
                       : HSA_EXT_POINTER_TYPE_HSA;
      whole.agentBaseAddress = reinterpret_cast<void*>(found->address);
      whole.sizeInBytes = found->bytes;
      whole.agentOwner.handle = found->on_host() ? kCpuAgent : ordinal_of(found->gpu) + 1;
    }
    std::memcpy(info, &whole, whole.size);
  });
}

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t pool, size_t bytes,
                                          uint32_t /*flags*/, void** pointer) {
  return with_hsa([&] {
    Context& context = *driver().primaries.at(pool.handle - 1);
    context.activate();
    const Result result = allocate_into(pointer, Kind::device, bytes, context);
    if (result == kSuccess)
      find_allocation(reinterpret_cast<uintptr_t>(*pointer))->beneath_the_runtime = true;
    return result;
  });
}

hsa_status_t hsa_memory_copy(void* to, const void* from, size_t bytes) {
  return with_hsa([&] {
    copy_memory(reinterpret_cast<uintptr_t>(to), reinterpret_cast<uintptr_t>(from), bytes);
  });
}
