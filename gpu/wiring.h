// What a vendor's software knows about a node's GPUs and the links between them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace convoy::gpu {

// A PCI domain, bus and device, which mean the same to every process of a node.
using BusId = int64_t;
constexpr BusId kNoBus = -1;

constexpr BusId bus_id(int64_t domain, int64_t bus, int64_t device) {
  return domain << 16U | bus << 8U | device;
}

struct Wiring {
  struct Gpu {
    BusId bus;
    std::string name;
    int switch_links = 0;  // to NVSwitches
  };
  struct Link {
    BusId from;
    BusId to;
    int width;
  };

  std::vector<Gpu> gpus;
  std::vector<Link> nvlinks;  // a pair may be listed more than once; the widest counts
};

}  // namespace convoy::gpu
