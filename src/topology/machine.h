// One node, as a plain value.
#pragma once

#include <map>
#include <string>
#include <vector>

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

struct Nic {
  std::string name;
  Spot spot;
  bool fabric;  // faster than TCP: InfiniBand, RoCE, EFA, Slingshot, Omni-Path
};

// From near to far.
enum class Path : uint8_t {
  same,
  nvswitch,
  nvlink,
  xgmi,
  pcie_switch,
  host_bridge,
  package,
  sockets,
  unknown
};

const char* name(Path path);
inline bool is_direct(Path path) { return path <= Path::xgmi; }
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
  std::map<std::pair<BusId, BusId>, Link> direct_links;  // the lower id first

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
  bool has_fabric() const;
  // The nearest, and one of the fabric if there is any. GPUs take turns among equally near ones.
  const Nic* nic_for(BusId bus) const;
};

// Such as 0000:3b:00.
std::string format_bus(BusId bus);

}  // namespace convoy::topology
