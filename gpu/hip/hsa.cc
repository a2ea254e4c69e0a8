#include "gpu/hip/hsa.h"

#include "base/library.h"

namespace convoy::gpu::hip {

Hsa::Hsa(void* library) {
  find_symbol(library, "hsa_system_get_info", system_get_info_);
  if (find_symbol(library, "hsa_agent_get_info", agent_get_info_)) {
    find_symbol(library, "hsa_amd_pointer_info", pointer_info_);
  }
}

bool Hsa::is_running() const {
  constexpr int kVersion = 0;
  uint16_t version = 0;
  return system_get_info_ == nullptr || system_get_info_(kVersion, &version) != kNotInitialised;
}

HsaPointerInfo Hsa::describe(const void* address) const {
  HsaPointerInfo info;
  const bool known =
      pointer_info_ != nullptr && pointer_info_(address, &info, nullptr, nullptr, nullptr) == 0;
  return known ? info : HsaPointerInfo{};
}

BusId Hsa::bus_of(uint64_t agent) const {
  int kind = 0;
  uint32_t place = 0;
  uint32_t domain = 0;
  if (agent_get_info_(agent, kAgentKind, &kind) != 0 || kind != kGpuAgent) return kNoBus;
  agent_get_info_(agent, kAgentBusDeviceFunction, &place);
  agent_get_info_(agent, kAgentDomain, &domain);
  return bus_id(domain, place >> 8U & 255U, place >> 3U & 31U);
}

std::string Hsa::folder() const {
  Dl_info own{};
  if (dladdr(reinterpret_cast<void*>(system_get_info_), &own) == 0) return {};
  const std::string path = own.dli_fname;
  return path.substr(0, path.rfind('/') + 1);
}

}  // namespace convoy::gpu::hip
