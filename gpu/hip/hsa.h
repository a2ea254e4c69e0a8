// The HSA runtime, which lies beneath both HIP and OpenMP offload, and so knows the memory of both.
// tests/unit/abi_test.cc compares these declarations with its header.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "gpu/wiring.h"

namespace convoy::gpu::hip {

// The start of hsa_amd_pointer_info_t. The runtime fills in as much as `size` says.
struct HsaPointerInfo {
  static constexpr int kAllocated = 1;
  static constexpr int kLocked = 2;

  uint32_t size = sizeof(HsaPointerInfo);
  int type = 0;
  uintptr_t base = 0;
  void* host_base = nullptr;
  size_t bytes = 0;
  void* user_data = nullptr;
  uint64_t owner = 0;
};

class Hsa {
 public:
  static constexpr int kNotInitialised = 0x100b;
  static constexpr int kAgentKind = 17;
  static constexpr int kGpuAgent = 1;
  static constexpr int kAgentBusDeviceFunction = 0xa006;
  static constexpr int kAgentDomain = 0xa00f;

  // The library is the runtime, or one that needs it.
  explicit Hsa(void* library);

  // Unlike HIP's calls, none of these starts it.
  bool is_running() const;
  HsaPointerInfo describe(const void* address) const;
  // kNoBus for a CPU.
  BusId bus_of(uint64_t agent) const;
  // With a slash at the end.
  std::string folder() const;

 private:
  int (*system_get_info_)(int, void*) = nullptr;
  int (*agent_get_info_)(uint64_t, int, void*) = nullptr;
  int (*pointer_info_)(const void*, HsaPointerInfo*, void*, void*, void*) = nullptr;
};

}  // namespace convoy::gpu::hip
