// The toolkit may lack nvml.h, so the few things that are needed from it are declared here.
#include "gpu/cuda/nvml.h"

#include <array>
#include <cstdio>
#include <map>

#include "base/library.h"

namespace convoy::gpu::cuda {
namespace {

constexpr int kEnabled = 1;
constexpr unsigned kMaxLinks = 18;
// What a link leads to.
constexpr int kGpu = 0;
constexpr int kSwitch = 2;
constexpr int kUnknown = 0xff;

struct PciInfo {
  std::array<char, 16> short_name;
  unsigned domain;
  unsigned bus;
  unsigned device;
  unsigned device_id;
  unsigned subsystem_id;
  std::array<char, 32> name;
};

struct Nvml {
  template <class... Arguments>
  bool call(const char* name, Arguments... arguments) const {
    return call_if_there(library, name, arguments...);
  }

  void* find(BusId bus) const {
    std::array<char, 32> name{};
    std::snprintf(name.data(), name.size(), "%08x:%02x:%02x.0", static_cast<unsigned>(bus >> 16U),
                  static_cast<unsigned>(bus >> 8U & 255U), static_cast<unsigned>(bus & 255U));
    void* device = nullptr;
    return call("nvmlDeviceGetHandleByPciBusId_v2", name.data(), &device) ? device : nullptr;
  }

  void* library;
};

void add_links_of(const Nvml& nvml, Wiring::Gpu& gpu, Wiring& wiring) {
  void* device = nvml.find(gpu.bus);
  std::map<BusId, int> widths;
  for (unsigned link = 0; device != nullptr && link < kMaxLinks; ++link) {
    int state = 0;
    if (!nvml.call("nvmlDeviceGetNvLinkState", device, link, &state) || state != kEnabled) continue;
    PciInfo far{};
    const bool named = nvml.call("nvmlDeviceGetNvLinkRemotePciInfo_v2", device, link, &far);
    const BusId bus = bus_id(far.domain, far.bus, far.device);
    // A GPU that a cgroup hides is not among NVML's devices, and neither is a switch.
    int far_end = kUnknown;
    nvml.call("nvmlDeviceGetNvLinkRemoteDeviceType", device, link, &far_end);
    if (far_end == kUnknown)
      far_end = named && (wiring.has_gpu(bus) || nvml.find(bus) != nullptr) ? kGpu : kSwitch;
    if (far_end == kSwitch) ++gpu.switch_links;
    if (far_end == kGpu && named) ++widths[bus];
  }
  for (const auto& [bus, width] : widths) wiring.links.push_back({gpu.bus, bus, width});
}

}  // namespace

void add_nvlinks(Wiring& wiring) {
  std::string refusal;
  const Nvml nvml{load_library({"libnvidia-ml.so.1"}, refusal)};
  if (nvml.library != nullptr && nvml.call("nvmlInit_v2")) {
    for (Wiring::Gpu& gpu : wiring.gpus) add_links_of(nvml, gpu, wiring);
    nvml.call("nvmlShutdown");
  }
}

}  // namespace convoy::gpu::cuda
