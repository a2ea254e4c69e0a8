// What the files of the stand-in libze_intel_gpu share. It is a driver under the real loader. Each
// of the machine's GPUs is a tile, and two make a card.
#pragma once

#pragma GCC visibility push(default)
#include <level_zero/ze_ddi.h>
#pragma GCC visibility pop

#include "tests/emulator/driver.h"

namespace emulator::ze {

// What a device's handle points to.
struct Device {
  Context* context;  // of its first tile
  bool spans_tiles;
  std::vector<Device*> tiles{};
};

inline Device& as_device(ze_device_handle_t handle) { return *reinterpret_cast<Device*>(handle); }
inline ze_device_handle_t handle_of(Device& device) {
  return reinterpret_cast<ze_device_handle_t>(&device);
}
inline bool has_mode(const char* mode) { return machine().profile.has_mode(mode); }

// The core's calls that follow on this thread are about it.
void work_on(Context& context);
ze_result_t translate(Result result);

// The entry points that run inside the machine's mutex.
template <auto Function>
struct Locked;
template <class... Arguments, ze_result_t (*Function)(Arguments...)>
struct Locked<Function> {
  static ze_result_t call(Arguments... arguments) {
    const std::lock_guard lock(machine().mutex);
    return Function(arguments...);
  }
};
template <auto Function>
constexpr auto kLocked = &Locked<Function>::call;

// For the calls that give a count when asked without an array.
template <class Place, class T>
ze_result_t give_list(uint32_t* count, Place* places, const std::vector<T>& all) {
  const bool asks_count = *count == 0 || places == nullptr;
  *count = asks_count ? all.size() : std::min<size_t>(*count, all.size());
  for (uint32_t i = 0; i < *count && !asks_count; ++i)
    std::memcpy(&places[i], &all[i], sizeof(Place));
  return ZE_RESULT_SUCCESS;
}

}  // namespace emulator::ze

// Defines what the loader calls to have a table filled.
#define EMULATOR_ZE_TABLE(Name, name) \
  ze_result_t zeGet##Name##ProcAddrTable(ze_api_version_t, ze_##name##_dditable_t* table)
