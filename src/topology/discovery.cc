#include "topology/discovery.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <memory>

#include "base/error.h"
#include "base/immortal.h"
#include "base/settings.h"
#include "config.h"
#include "gpu/discovery/runtimes.h"
#include "topology/cards.h"

#if CONVOY_HAVE_HWLOC
#include <hwloc.h>
#endif

namespace convoy::topology {
namespace {

#if CONVOY_HAVE_HWLOC

Spot spot_of(hwloc_topology_t topology, hwloc_obj_t device) {
  // From the device up: a switch's two ports, if any, the root port, and the host bridge.
  std::vector<int> bridges;
  for (hwloc_obj_t above = device->parent; above != nullptr; above = above->parent) {
    if (above->type == HWLOC_OBJ_BRIDGE) bridges.push_back(static_cast<int>(above->logical_index));
  }
  Spot spot;
  if (!bridges.empty()) spot.host_bridge = bridges.back();
  if (bridges.size() >= 4) spot.pcie_switch = bridges[bridges.size() - 3];
  const hwloc_obj* home = hwloc_get_non_io_ancestor_obj(topology, device);
  if (hwloc_bitmap_weight(home->nodeset) == 1) spot.numa = hwloc_bitmap_first(home->nodeset);
  for (hwloc_obj_t package = nullptr;
       (package = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PACKAGE, package)) != nullptr;) {
    if (hwloc_bitmap_isincluded(home->cpuset, package->cpuset) != 0) {
      spot.package = static_cast<int>(package->logical_index);
    }
  }
  return spot;
}

// Of a GPU, or of a name that the system has for one.
BusId bus_of_gpu(const hwloc_obj* object) {
  while (object->type == HWLOC_OBJ_OS_DEVICE) object = object->parent;
  if (object->type != HWLOC_OBJ_PCI_DEVICE) return gpu::kNoBus;
  const auto& pci = object->attr->pcidev;
  // Intel's integrated graphics are on bus 0.
  const bool known = pci.vendor_id == 0x10de || pci.vendor_id == 0x1002 ||
                     (pci.vendor_id == 0x8086 && pci.bus != 0);
  const bool display_or_accelerator =
      pci.class_id >> 8U == 0x03 || (pci.class_id >> 8U == 0x12 && pci.vendor_id != 0x8086);
  return known && display_or_accelerator ? gpu::bus_id(pci.domain, pci.bus, pci.dev) : gpu::kNoBus;
}

// hwloc names the tiles of a card ze0.0, ze0.1 and so on.
void add_tile(const hwloc_obj* device, Machine& machine) {
  int card = 0;
  int tile = 0;
  if (std::sscanf(device->name, "ze%d.%d", &card, &tile) == 2 && bus_of_gpu(device) != gpu::kNoBus)
    machine.add_gpu(gpu::tile_of(bus_of_gpu(device), wrap(tile, gpu::kMaxTiles)));
}

int active_port_of(hwloc_obj_t card) {
  constexpr std::string_view kActive = "4";
  for (int port = 1;; ++port) {
    const char* state = hwloc_obj_get_info_by_name(card, text("Port", port, "State").c_str());
    // A file may leave the states out.
    if (state == nullptr) return port == 1 ? 1 : 0;
    if (state == kActive) return port;
  }
}

void add_devices(hwloc_topology_t topology, Machine& machine) {
  for (hwloc_obj_t cpu = nullptr;
       (cpu = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, cpu)) != nullptr;) {
    machine.cpus[static_cast<int>(cpu->os_index)] = spot_of(topology, cpu);
  }
  for (hwloc_obj_t pci = nullptr; (pci = hwloc_get_next_pcidev(topology, pci)) != nullptr;) {
    if (bus_of_gpu(pci) == gpu::kNoBus) continue;
    Gpu& gpu = machine.add_gpu(bus_of_gpu(pci));
    const char* model = hwloc_obj_get_info_by_name(pci, "PCIDevice");
    gpu.name = model != nullptr ? model : "GPU";
    gpu.spot = spot_of(topology, pci);
  }
  for (hwloc_obj_t os = nullptr; (os = hwloc_get_next_osdev(topology, os)) != nullptr;) {
    const bool verbs = os->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS;
    if (os->name == nullptr) continue;
    add_tile(os, machine);
    if (!verbs && os->attr->osdev.type != HWLOC_OBJ_OSDEV_NETWORK) continue;
    NetworkDevice device{os->name, verbs, 0, 0, active_port_of(os)};
    if (os->parent->type == HWLOC_OBJ_PCI_DEVICE) {
      device.pci_vendor = os->parent->attr->pcidev.vendor_id;
      device.pci_class = os->parent->attr->pcidev.class_id;
    }
    std::optional<Nic> nic =
        identify(device, hwloc_topology_is_thissystem(topology) != 0 ? "/sys" : "");
    if (nic) machine.nics.emplace_back(*nic).spot = spot_of(topology, os);
  }
}

// hwloc gives MB/s. Whatever is in the matrix and is no GPU or package is a switch.
void add_links(hwloc_topology_t topology, const char* matrix_name, Path path, uint64_t one_link,
               Machine& machine) {
  unsigned found = 1;
  hwloc_distances_s* matrix = nullptr;
  if (hwloc_distances_get_by_name(topology, matrix_name, &found, &matrix, 0) != 0 || found == 0) {
    return;
  }
  for (unsigned i = 0; i < matrix->nbobjs; ++i) {
    const BusId from = bus_of_gpu(matrix->objs[i]);
    for (unsigned j = 0; j < matrix->nbobjs && from != gpu::kNoBus; ++j) {
      const auto width =
          static_cast<int>(divide_up(matrix->values[i * matrix->nbobjs + j], one_link));
      if (i == j || width == 0 || matrix->objs[j]->type == HWLOC_OBJ_PACKAGE) continue;
      if (const BusId to = bus_of_gpu(matrix->objs[j]); to != gpu::kNoBus) {
        machine.add_link(from, to, {path, width});
      } else {
        machine.add_gpu(from).switch_links += width;
      }
    }
  }
  hwloc_distances_release(topology, matrix);
}

// A file in hwloc 3's format, as hwloc 2 wants it. Empty for any other. What is new in it is
// skipped, but the type of an OS device has become a set of bits.
std::string downgraded(const std::string& path) {
  constexpr std::string_view kVersion = "<topology version=\"3";
  constexpr std::string_view kType = " osdev_type=\"";
  // A pipe can be read only once.
  if (!std::filesystem::is_regular_file(path)) return {};
  std::ifstream file(path);
  std::string start(4 * kKiB, '\0');
  file.read(start.data(), static_cast<std::streamsize>(start.size()));
  if (start.find(kVersion) == std::string::npos) return {};
  std::string xml = text(std::ifstream(path).rdbuf());
  xml[xml.find(kVersion) + kVersion.size() - 1] = '2';
  for (size_t at = xml.find(kType); at != std::string::npos; at = xml.find(kType, at)) {
    at += kType.size();
    const uint64_t bits = std::strtoull(&xml[at], nullptr, 10);
    const int type = (bits & 32U) != 0   ? HWLOC_OBJ_OSDEV_OPENFABRICS
                     : (bits & 16U) != 0 ? HWLOC_OBJ_OSDEV_NETWORK
                                         : HWLOC_OBJ_OSDEV_GPU;
    const size_t digits = std::strspn(&xml[at], "0123456789");
    xml.replace(at, digits, text(std::setfill('0'), std::setw(static_cast<int>(digits)), type));
  }
  return xml;
}

// This machine, if the path is empty.
bool load(const std::string& path, Machine& machine) {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) return false;
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(topology,
                                                                          hwloc_topology_destroy);
  // The first would move the thread from core to core, and the others would start GPU drivers.
  for (const char* component : {"x86", "cuda", "nvml", "rsmi", "opencl", "levelzero", "gl"}) {
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
  }
  // A rank that is confined to one socket must still see the other.
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  const std::string xml = path.empty() ? "" : downgraded(path);
  if (!path.empty() &&
      (xml.empty() ? hwloc_topology_set_xml(topology, path.c_str())
                   : hwloc_topology_set_xmlbuffer(topology, xml.c_str(),
                                                  static_cast<int>(xml.size() + 1))) != 0) {
    return false;
  }
  if (hwloc_topology_load(topology) != 0) return false;

  machine.packages = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PACKAGE);
  machine.numa_domains = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_NUMANODE);
  add_devices(topology, machine);
  add_links(topology, "NVLinkBandwidth", Path::nvlink, 25000, machine);
  add_links(topology, "XGMIBandwidth", Path::xgmi, 50000, machine);
  add_links(topology, "XeLinkBandwidth", Path::xe_link, 27000, machine);
  return true;
}

#else

bool load(const std::string& /*path*/, Machine& /*machine*/) { return false; }

#endif

Machine find_machine() {
  if (!settings().topology.name.empty()) return read_machine(settings().topology.name);
  Machine machine;
  if (hwloc_trouble().empty()) load("", machine);

  return machine;
}

}  // namespace

std::string hwloc_trouble() {
#if CONVOY_HAVE_HWLOC
  const bool same_abi = hwloc_get_api_version() >> 16U == HWLOC_API_VERSION >> 16U;
  return same_abi ? "" : "the program has loaded an hwloc of another major version";
#else
  return "Convoy was built without hwloc";
#endif
}

Machine read_machine(const std::string& path) {
  if (!hwloc_trouble().empty()) fail("cannot read '", path, "': ", hwloc_trouble());
  if (access(path.c_str(), R_OK) != 0) {
    const char* cause = std::strerror(errno);
    fail("cannot read '", path, "': ", cause);
  }
  Machine machine;
  if (!load(path, machine)) {
    fail("'", path, "' is not a topology in hwloc's XML, as `lstopo file.xml` writes it");
  }
  return machine;
}

Machine own_machine() {
  struct Known {
    std::mutex mutex;
    Machine machine = find_machine();
    bool has_links = !settings().topology.name.empty();
  };
  auto& known = immortal<Known>();
  const std::vector<gpu::VendorRuntime*> backends = gpu::loaded_runtimes();
  const std::lock_guard lock(known.mutex);
  // The program may start its driver only later.
  for (gpu::VendorRuntime* vendor_runtime : backends) {
    if (known.has_links) break;
    const gpu::Wiring wiring = vendor_runtime->wiring(known.machine.buses());
    known.machine.include(wiring);
    known.has_links = !wiring.gpus.empty();
  }
  return known.machine;
}

}  // namespace convoy::topology
