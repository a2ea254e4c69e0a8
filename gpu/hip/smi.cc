#include "gpu/hip/smi.h"

#include <algorithm>

#include "base/library.h"

namespace convoy::gpu::hip {
namespace {

// 0 unless the two are linked directly.
int width_between(void* smi, uint32_t one, uint32_t other) {
  constexpr uint32_t kXgmiType = 2;
  constexpr uint64_t kOneLink = 50000;  // MB/s
  uint64_t hops = 0;
  uint32_t type = 0;
  call_if_there(smi, "rsmi_topo_get_link_type", one, other, &hops, &type);
  if (type != kXgmiType || hops != 1) return 0;
  uint64_t least = 0;
  uint64_t most = 0;
  call_if_there(smi, "rsmi_minmax_bandwidth_get", one, other, &least, &most);
  return static_cast<int>(std::max<uint64_t>(most / kOneLink, 1));
}

}  // namespace

void add_xgmi_links(Wiring& wiring) {
  std::string refusal;
  void* smi = load_library({"librocm_smi64.so", "librocm_smi64.so.1", "librocm_smi64.so.7",
                            "librocm_smi64.so.6", "librocm_smi64.so.5"},
                           refusal);
  // Else it takes a mutex in /dev/shm, for which all ranks queue, and which a killed job leaves
  // held.
  constexpr uint64_t kThreadOnlyMutex = uint64_t{1} << 58U;
  if (smi == nullptr || !call_if_there(smi, "rsmi_init", kThreadOnlyMutex)) return;
  uint32_t count = 0;
  call_if_there(smi, "rsmi_num_monitor_devices", &count);
  std::vector<std::pair<uint32_t, BusId>> listed;
  for (uint32_t index = 0; index < count; ++index) {
    uint64_t id = 0;
    if (!call_if_there(smi, "rsmi_dev_pci_id_get", index, &id)) continue;
    const auto bits = static_cast<int64_t>(id);
    const BusId bus = bus_id(bits >> 32U, bits >> 8U & 255U, bits >> 3U & 31U);
    if (!wiring.has_gpu(bus)) continue;
    for (const auto& [other, other_bus] : listed) {
      const int width = width_between(smi, index, other);
      if (width > 0) wiring.links.push_back({bus, other_bus, width});
    }
    listed.emplace_back(index, bus);
  }
  call_if_there(smi, "rsmi_shut_down");
}

}  // namespace convoy::gpu::hip
