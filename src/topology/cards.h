// Tells what kind of network card a device is.
#pragma once

#include <optional>

#include "topology/machine.h"

namespace convoy::topology {

struct NetworkDevice {
  std::string name;
  bool has_verbs;
  unsigned pci_vendor;
  unsigned pci_class;
  int active_port;  // 0 if there is none
};

// Nothing if its link is down. `sysfs` stands for /sys; it is empty for another machine's device.
std::optional<Nic> identify(const NetworkDevice& device, const std::string& sysfs);

}  // namespace convoy::topology
