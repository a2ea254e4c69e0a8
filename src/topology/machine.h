// One node, as a plain value.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "coll/cluster.h"
#include "gpu/wiring.h"

namespace convoy::topology {

using gpu::BusId;

// Where a PCI device is plugged in. Each number is -1 if it is not known, or there is none.
struct Spot {
  int package = -1;
  int numa = -1;  // as the kernel numbers them
  int host_bridge = -1;
  int pcie_switch = -1;
};

struct Gpu {
  BusId bus;
  std::string name;
  Spot spot;
  int switch_links = 0;
};

// A card reaches only those of its own fabric. Of two that are as fast, the later is preferred.
enum class Fabric : uint8_t { tcp, roce, omni_path, efa, slingshot, infiniband };
inline constexpr std::array kFabricNames = {"TCP", "RoCE",      "Omni-Path",
                                            "EFA", "Slingshot", "InfiniBand"};
constexpr bool is_driven_by_ucx(Fabric fabric) {
  return fabric == Fabric::roce || fabric == Fabric::infiniband;
}

struct Nic {
  std::string name;
  Spot spot;
  Fabric fabric = Fabric::tcp;
  int gigabits = 100;  // where the system does not say
  int port = 1;
  bool is_rate_known = false;
};

// The fastest cards of each fabric, in words that MPI_MIN can combine over nodes.
struct Fabrics {
  struct Cards {
    int64_t count = 0;
    int64_t gigabits = 0;
  };
  std::array<Cards, kFabricNames.size()> cards;

  const Cards& of(Fabric fabric) const { return cards[static_cast<size_t>(fabric)]; }
  Fabric fastest() const;
  // For the cost model.
  coll::Cards describe_fastest() const;
};

// From near to far.
enum class Path : uint8_t {
  same,
  nvswitch,
  nvlink,
  xgmi,
  mdfi,  // between the tiles of a card
  xe_link,
  pcie_switch,
  host_bridge,
  package,
  sockets,
  unknown
};

const char* name(Path path);
constexpr Path kFarthestDirect = Path::xe_link;
inline bool is_direct(Path path) { return path <= kFarthestDirect; }
Path path_between(const Spot& one, const Spot& other);

struct Link {
  Path path;
  int width = 1;  // of a direct one, in the vendor's links
};

struct Machine {
  int packages = 0;
  int numa_domains = 0;
  std::map<int, Spot> cpus;  // as the kernel numbers them
  std::vector<Gpu> gpus;     // by bus id
  std::vector<Nic> nics;
  std::map<std::pair<BusId, BusId>, Link> direct_links;  // of cards, the lower id first

  std::vector<BusId> buses() const;
  // Null if there is none.
  const Gpu* gpu_at(BusId bus) const;
  Gpu& add_gpu(BusId bus);
  void add_link(BusId one, BusId other, const Link& link);
  void include(const gpu::Wiring& wiring);

  Link link(BusId one, BusId other) const;
  // False if the two are known to meet only beyond a PCIe switch. Links count through other GPUs
  // too.
  bool trusts_peer_access(BusId one, BusId other) const;
  Fabrics fabrics() const;
  // The nearest of that fabric's fastest. GPUs take turns among equally near ones.
  const Nic* nic_for(BusId bus, Fabric fabric) const;
};

// Such as 0000:3b:00, and 0000:3b:00/1 for a later tile.
std::string format_bus(BusId bus);

}  // namespace convoy::topology
