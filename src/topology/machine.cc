#include "topology/machine.h"

#include <algorithm>
#include <array>
#include <iomanip>

#include "base/error.h"

namespace convoy::topology {
namespace {

std::vector<const Nic*> nearest_nics(const Machine& machine, const Gpu& gpu, Fabric fabric) {
  const auto distance = [&](const Nic& nic) {
    const bool other_numa = nic.spot.numa != gpu.spot.numa;
    return std::tuple(-nic.gigabits, path_between(gpu.spot, nic.spot), other_numa);
  };
  std::vector<const Nic*> nearest;
  for (const Nic& nic : machine.nics) {
    if (nic.fabric != fabric) continue;
    if (!nearest.empty() && distance(nic) < distance(*nearest[0])) nearest.clear();
    if (nearest.empty() || distance(nic) == distance(*nearest[0])) nearest.push_back(&nic);
  }
  return nearest;
}

// A card passes traffic on between its tiles, so a link of one serves all.
std::pair<BusId, BusId> cards_of(BusId one, BusId other) {
  return std::minmax({gpu::card_of(one), gpu::card_of(other)});
}

}  // namespace

const char* name(Path path) {
  constexpr std::array kNames = {"same GPU", "NVSwitch", "NVLink",      "xGMI",
                                 "MDFI",     "Xe Link",  "PCIe switch", "host bridge",
                                 "package",  "sockets",  "unknown"};
  return kNames[static_cast<size_t>(path)];
}

Path path_between(const Spot& one, const Spot& other) {
  if (one.pcie_switch >= 0 && one.pcie_switch == other.pcie_switch) return Path::pcie_switch;
  if (one.host_bridge >= 0 && one.host_bridge == other.host_bridge) return Path::host_bridge;
  if (one.package < 0 || other.package < 0) return Path::unknown;
  return one.package == other.package ? Path::package : Path::sockets;
}

std::vector<BusId> Machine::buses() const {
  std::vector<BusId> all(gpus.size());
  std::transform(gpus.begin(), gpus.end(), all.begin(), [](const Gpu& gpu) { return gpu.bus; });
  return all;
}

const Gpu* Machine::gpu_at(BusId bus) const {
  const auto found =
      std::find_if(gpus.begin(), gpus.end(), [&](const Gpu& gpu) { return gpu.bus == bus; });
  return found == gpus.end() ? nullptr : &*found;
}

Gpu& Machine::add_gpu(BusId bus) {
  const auto place =
      std::find_if(gpus.begin(), gpus.end(), [&](const Gpu& gpu) { return gpu.bus >= bus; });
  if (place != gpus.end() && place->bus == bus) return *place;
  const Gpu* card = gpu_at(gpu::card_of(bus));
  return *gpus.insert(place, card != nullptr ? Gpu{bus, card->name, card->spot} : Gpu{bus, {}, {}});
}

void Machine::add_link(BusId one, BusId other, const Link& link) {
  Link& known = direct_links.try_emplace(cards_of(one, other), link).first->second;
  known.width = std::max(known.width, link.width);
}

void Machine::include(const gpu::Wiring& wiring) {
  for (const gpu::Wiring::Gpu& found : wiring.gpus) {
    Gpu& gpu = add_gpu(found.bus);
    if (!found.name.empty()) gpu.name = found.name;
    gpu.switch_links = found.switch_links;
  }
  const Path path =
      std::array{Path::nvlink, Path::xgmi,
                 Path::xe_link}[static_cast<size_t>(traits(wiring.vendor).interconnect)];
  for (const auto& [from, to, width] : wiring.links) add_link(from, to, {path, width});
}

Link Machine::link(BusId one, BusId other) const {
  const Gpu* first = gpu_at(one);
  const Gpu* second = gpu_at(other);
  if (first == nullptr || second == nullptr) return {Path::unknown};
  if (first == second) return {Path::same};
  if (gpu::card_of(one) == gpu::card_of(other)) return {Path::mdfi};
  if (const int width = std::min(first->switch_links, second->switch_links); width > 0) {
    return {Path::nvswitch, width};
  }
  const auto found = direct_links.find(cards_of(one, other));
  return found != direct_links.end() ? found->second
                                     : Link{path_between(first->spot, second->spot)};
}

bool Machine::trusts_peer_access(BusId one, BusId other) const {
  const Path path = link(one, other).path;
  if (path <= Path::pcie_switch || path == Path::unknown) return true;
  std::vector<BusId> reached = {one};
  const auto is_reached = [&](BusId bus) {
    return std::count(reached.begin(), reached.end(), bus) > 0;
  };
  for (size_t next = 0; next < reached.size(); ++next) {
    for (const Gpu& gpu : gpus) {
      if (!is_reached(gpu.bus) && is_direct(link(reached[next], gpu.bus).path))
        reached.push_back(gpu.bus);
    }
  }
  return is_reached(other);
}

Fabric Fabrics::fastest() const {
  const auto rate = [](const Cards& some) { return some.count * some.gigabits; };
  const auto best = std::max_element(
      cards.rbegin(), cards.rend() - 1,
      [&](const Cards& one, const Cards& other) { return rate(one) < rate(other); });
  return best->count == 0 ? Fabric::tcp : static_cast<Fabric>(&*best - cards.data());
}

coll::Cards Fabrics::describe_fastest() const {
  if (fastest() == Fabric::tcp) return {};
  return {true, static_cast<int>(of(fastest()).count), static_cast<int>(of(fastest()).gigabits)};
}

Fabrics Machine::fabrics() const {
  Fabrics all;
  for (const Nic& nic : nics) {
    Fabrics::Cards& cards = all.cards[static_cast<size_t>(nic.fabric)];
    if (nic.gigabits > cards.gigabits) cards = {0, nic.gigabits};
    if (nic.gigabits == cards.gigabits) ++cards.count;
  }
  return all;
}

const Nic* Machine::nic_for(BusId bus, Fabric fabric) const {
  const Gpu* gpu = gpu_at(bus);
  if (gpu == nullptr || fabrics().of(fabric).count == 0) return nullptr;
  const std::vector<const Nic*> nearest = nearest_nics(*this, *gpu, fabric);
  const auto turn = std::count_if(gpus.data(), gpu, [&](const Gpu& earlier) {
    return nearest_nics(*this, earlier, fabric) == nearest;
  });
  return nearest[turn % nearest.size()];
}

std::string format_bus(BusId bus) {
  return text(std::hex, std::setfill('0'), std::setw(4), bus >> 16U, ":", std::setw(2),
              bus >> 8U & 255U, ":", std::setw(2), gpu::card_of(bus) & 255U,
              gpu::tile_number(bus) > 0 ? text("/", gpu::tile_number(bus)) : "");
}

}  // namespace convoy::topology
