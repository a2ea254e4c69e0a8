#include "topology/arrangement.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "topology/rings.h"

namespace convoy::topology {
namespace {

class Arranger {
 public:
  Arranger(const Machine& machine, const std::vector<BusId>& gpus)
      : machine_(machine), gpus_(gpus), order_(gpus.size()) {
    std::iota(order_.begin(), order_.end(), 0);
  }

  Arrangement arrange() {
    const auto unknown = [&](BusId bus) { return machine_.gpu_at(bus) == nullptr; };
    if (std::any_of(gpus_.begin(), gpus_.end(), unknown)) return {coll::Shape::mesh, order_, {}};
    std::stable_sort(order_.begin(), order_.end(), [&](int a, int b) { return key(a) < key(b); });

    if (!gather_islands()) return arrange_in_rings();
    const int ranks = static_cast<int>(order_.size());
    std::vector<int> radices;
    int inner = 1;
    for (const Path reach :
         {kFarthestDirect, Path::pcie_switch, Path::host_bridge, Path::package}) {
      const int size = size_of_groups(reach);
      if (size <= inner || size % inner != 0) continue;
      if (size == ranks && reach == kFarthestDirect) return {coll::Shape::mesh, order_, {}};
      radices.push_back(size / std::exchange(inner, size));
    }
    if (inner < ranks) radices.push_back(ranks / inner);
    return {coll::Shape::tree, order_, radices};
  }

 private:
  std::tuple<int, int, int, int, BusId> key(int rank) const {
    const Spot& spot = machine_.gpu_at(gpus_[rank])->spot;
    return {spot.package, spot.numa, spot.host_bridge, spot.pcie_switch, gpus_[rank]};
  }
  Link link(int one, int other) const { return machine_.link(gpus_[one], gpus_[other]); }
  bool linked(int one, int other) const { return is_direct(link(one, other).path); }

  // Brings directly linked ranks together. Returns false, and does nothing, unless they form
  // islands in which each is linked to each.
  bool gather_islands() {
    std::vector<int> order = order_;
    for (auto first = order.begin(); first != order.end();) {
      const int head = *first;
      const auto end =
          std::stable_partition(first, order.end(), [&](int r) { return linked(head, r); });
      for (auto member = first; member != end; ++member) {
        for (auto other = first; other != order.end(); ++other) {
          if (linked(*member, *other) != (other < end)) return false;
        }
      }
      first = end;
    }
    order_ = order;
    return true;
  }

  // Of the runs of ranks that are within this reach of their first. 0 if they differ in size.
  int size_of_groups(Path reach) const {
    const int ranks = static_cast<int>(order_.size());
    int size = 0;
    for (int first = 0, end = 0; first < ranks; first = end) {
      while (end < ranks && link(order_[first], order_[end]).path <= reach) ++end;
      if (size != 0 && size != end - first) return 0;
      size = end - first;
    }
    return size;
  }

  Widths widths() const {
    constexpr int kWithinAGpu = 1000;
    Widths widths;
    for (const int from : order_) {
      std::vector<int>& row = widths.emplace_back();
      for (const int to : order_) {
        const auto [path, width] = link(from, to);
        row.push_back(path == Path::same ? kWithinAGpu : is_direct(path) ? width : 0);
      }
    }
    return widths;
  }

  Arrangement arrange_in_rings() {
    std::vector<int> order = widest_ring(widths());
    for (int& place : order) place = order_[place];
    order_ = order;
    // Ranks on one card would each count its links as their own.
    std::set<BusId> cards;
    for (const BusId bus : gpus_) cards.insert(gpu::card_of(bus));
    if (cards.size() < gpus_.size()) return {coll::Shape::ring, order_, {}};
    return {coll::Shape::ring, order_, {}, disjoint_rings(widths())};
  }

  const Machine& machine_;
  const std::vector<BusId>& gpus_;
  std::vector<int> order_;
};

}  // namespace

Arrangement arrange(const Machine& machine, const std::vector<BusId>& gpus) {
  return Arranger(machine, gpus).arrange();
}

}  // namespace convoy::topology
