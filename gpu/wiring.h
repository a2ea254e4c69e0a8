// What a vendor's software knows about a node's GPUs and the links between them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "gpu/vendor.h"

namespace convoy::gpu {

// A PCI domain, bus and device, which mean the same to every process of a node.
using BusId = int64_t;
constexpr BusId kNoBus = -1;

constexpr BusId bus_id(int64_t domain, int64_t bus, int64_t device) {
  return domain << 16U | bus << 8U | device;
}

// The tiles of a card share its PCI address, whose device number leaves three bits for them. The
// first tile has the card's own id.
constexpr int kMaxTiles = 8;
constexpr BusId tile_of(BusId card, int64_t tile) { return card | tile << 5U; }
constexpr int tile_number(BusId bus) { return static_cast<int>(bus >> 5U) % kMaxTiles; }
constexpr BusId card_of(BusId bus) {
  return bus == kNoBus ? bus : bus - tile_of(0, tile_number(bus));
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

  Vendor vendor;
  std::vector<Gpu> gpus{};
  std::vector<Link> links{};  // a pair may be listed more than once; the widest counts

  bool has_gpu(BusId bus) const {
    return std::any_of(gpus.begin(), gpus.end(), [&](const Gpu& gpu) { return gpu.bus == bus; });
  }
  void add_gpus(const std::vector<BusId>& buses) {
    for (const BusId bus : buses) {
      if (!has_gpu(bus)) gpus.push_back({bus, {}});
    }
  }
};

}  // namespace convoy::gpu
