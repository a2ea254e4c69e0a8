#include "topology/cards.h"

#include <fstream>

#include "base/error.h"

namespace convoy::topology {

std::optional<Nic> identify(const NetworkDevice& device, const std::string& sysfs) {
  constexpr unsigned kMellanox = 0x15b3;
  constexpr unsigned kCray = 0x17db;
  constexpr unsigned kAmazon = 0x1d0f;
  constexpr std::array kInfinibandClasses = {0x0207U, 0x0c06U};
  const auto is_named = [&](const char* start) { return device.name.rfind(start, 0) == 0; };
  Nic nic{device.name, {}};
  if (!device.has_verbs) {
    // The first Slingshot cards were Mellanox's, and are listed again as RoCE.
    if (device.pci_vendor == kCray || (is_named("hsn") && device.pci_vendor != kMellanox))
      nic = {device.name, {}, Fabric::slingshot, 200};
    return nic;
  }
  if (device.active_port == 0) return std::nullopt;
  nic.port = device.active_port;
  bool infiniband =
      std::count(kInfinibandClasses.begin(), kInfinibandClasses.end(), device.pci_class) > 0;
  if (!sysfs.empty()) {
    const std::string port = text(sysfs, "/class/infiniband/", nic.name, "/ports/", nic.port);
    if (std::string layer; std::ifstream(port + "/link_layer") >> layer)
      infiniband = layer == "InfiniBand";
    if (int rate = 0; std::ifstream(port + "/rate") >> rate && rate > 0) {
      nic.gigabits = rate;
      nic.is_rate_known = true;
    }
  }
  nic.fabric = infiniband ? Fabric::infiniband : Fabric::roce;
  if (is_named("hfi")) nic.fabric = Fabric::omni_path;
  if (device.pci_vendor == kAmazon) nic.fabric = Fabric::efa;
  return nic;
}

}  // namespace convoy::topology
