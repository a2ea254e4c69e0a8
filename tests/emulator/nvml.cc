// A stand-in for libnvidia-ml.so.1. EMULATOR_NVLINK is `switch`, for 12 links from each GPU to
// switches, or `pairs`, for 4 links between GPUs 0 and 1, 2 and 3, and so on. `cgroup` is as
// `pairs`, and hides the odd GPUs.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tests/emulator/machine.h"

namespace {

// From nvml.h.
enum Result { kOk = 0, kUninitialised = 1, kInvalid = 2, kNotFound = 6, kNoDriver = 9 };
struct PciInfo {
  char legacy_name[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char name[32];
};

int users = 0;
bool switched = false;
bool confined = false;

int gpu_of(void* handle) { return static_cast<int>(reinterpret_cast<uintptr_t>(handle)) - 1; }
unsigned links() { return switched ? 12 : 4; }

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

Result nvmlInit_v2() {
  const char* wiring = std::getenv("EMULATOR_NVLINK");
  if (wiring == nullptr) return kNoDriver;
  switched = std::strcmp(wiring, "switch") == 0;
  confined = std::strcmp(wiring, "cgroup") == 0;
  ++users;
  return kOk;
}

const char* nvmlErrorString(Result /*result*/) { return "an emulated error"; }

Result nvmlShutdown() { return --users < 0 ? kUninitialised : kOk; }

Result nvmlDeviceGetHandleByPciBusId_v2(const char* name, void** handle) {
  if (users <= 0) return kUninitialised;
  for (int gpu = 0; gpu < 8; gpu += confined ? 2 : 1) {
    char own[32];
    std::snprintf(own, sizeof own, "00000000:%02x:00.0", emulator::bus_of(gpu));
    *handle = reinterpret_cast<void*>(uintptr_t{1} + gpu);
    if (std::strcmp(name, own) == 0) return kOk;
  }
  return kNotFound;
}

Result nvmlDeviceGetNvLinkState(void* /*handle*/, unsigned link, int* active) {
  if (link >= 14) return kInvalid;
  *active = link < links() ? 1 : 0;
  return kOk;
}

Result nvmlDeviceGetNvLinkRemoteDeviceType(void* /*handle*/, unsigned link, int* type) {
  if (link >= links()) return kInvalid;
  *type = switched ? 2 : 0;
  return kOk;
}

Result nvmlDeviceGetNvLinkRemotePciInfo_v2(void* handle, unsigned link, PciInfo* far) {
  if (link >= links()) return kInvalid;
  *far = {};
  far->bus = switched ? 0xc0 + link / 2 : emulator::bus_of(gpu_of(handle) ^ 1);
  return kOk;
}
}
#pragma GCC visibility pop
