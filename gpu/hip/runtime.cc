#include "gpu/hip/runtime.h"

#include <cstdio>

#include "base/error.h"
#include "base/library.h"

namespace convoy::gpu::hip {

const char* Runtime::bind(void* library) {
#define CONVOY_BIND(call, ...) \
  if (!find_symbol(library, #call, call)) return #call;
  CONVOY_HIP_CALLS(CONVOY_BIND)
  CONVOY_BIND(hipGetErrorName)
#undef CONVOY_BIND
  target_in_properties = kTargetInNewProperties;
  if (find_symbol(library, "hipGetDevicePropertiesR0600", get_properties)) return nullptr;
  target_in_properties = kTargetInOldProperties;
  constexpr const char* kOldName = "hipGetDeviceProperties";
  return find_symbol(library, kOldName, get_properties) ? nullptr : kOldName;
}

std::string Runtime::describe(const Status& status) const {
  return text(status.call, " gave ", hipGetErrorName(status.code),
              is_sticky(status.code) ? kFaultHint : "");
}

int Runtime::gpu_count() const {
  int count = 0;
  return CONVOY_HIP(*this, hipGetDeviceCount, &count).code == 0 ? count : 0;
}

std::string Runtime::name_of(int gpu) const {
  std::array<char, 256> name{};
  CONVOY_HIP(*this, hipDeviceGetName, name.data(), static_cast<int>(name.size() - 1), gpu);
  return name[0] != '\0' ? name.data() : "GPU";
}

BusId Runtime::bus_of(int gpu) const {
  std::array<char, 32> name{};
  CONVOY_HIP(*this, hipDeviceGetPCIBusId, name.data(), static_cast<int>(name.size() - 1), gpu);
  unsigned domain = 0;
  unsigned bus = 0;
  unsigned device = 0;
  const bool known = std::sscanf(name.data(), "%x:%x:%x", &domain, &bus, &device) == 3;
  return known ? bus_id(domain, bus, device) : kNoBus;
}

std::string Runtime::target_of(int gpu) const {
  // Far more than either version of the struct takes.
  alignas(16) std::array<char, 4096> properties{};
  CONVOY_HIP(*this, get_properties, properties.data(), gpu);
  const std::string with_features = &properties[target_in_properties];
  return with_features.substr(0, with_features.find(':'));
}

bool is_sticky(int code) {
  // An uncorrectable memory error, an illegal address, a time-out, an assertion, a failed launch.
  return code == 214 || code == 700 || code == 702 || code == 710 || code == 719;
}

}  // namespace convoy::gpu::hip
