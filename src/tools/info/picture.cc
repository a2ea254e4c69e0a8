#include "tools/info/picture.h"

#include <algorithm>
#include <iomanip>
#include <set>
#include <utility>

#include "base/error.h"

namespace convoy::info {
namespace {

using topology::Link;
using topology::Machine;
using topology::Path;

std::string describe(const Link& link) {
  if (link.path == Path::same) return "-";
  return is_direct(link.path) ? text(name(link.path), " x", link.width) : name(link.path);
}

std::string number_or_dash(int number) { return number < 0 ? "-" : text(number); }

std::string label(const std::string& words) { return text("label=", std::quoted(words)); }

// Each node and edge once, however many devices hang from it.
class Drawing {
 public:
  void add(const std::string& statement) {
    if (seen_.insert(statement).second) statements_ += "  " + statement + ";\n";
  }

  void plug_in(std::string node, const topology::Spot& spot) {
    for (const auto& [number, kind, title] : {std::tuple(spot.pcie_switch, "switch", "PCIe switch"),
                                              std::tuple(spot.numa, "numa", "NUMA domain"),
                                              std::tuple(spot.package, "package", "package")}) {
      if (number < 0) continue;
      const std::string above = text(kind, number);
      const bool numbered = kind != std::string_view("switch");
      add(text(above, " [", label(numbered ? text(title, " ", number) : title), "]"));
      add(text(above, " -- ", std::exchange(node, above)));
    }
  }

  const std::string& statements() const { return statements_; }

 private:
  std::set<std::string> seen_;
  std::string statements_;
};

}  // namespace

void print_machine(const Machine& machine, std::ostream& out) {
  out << "Topology\n  packages " << machine.packages << ", NUMA domains " << machine.numa_domains
      << ", GPUs " << machine.gpus.size() << ", network cards " << machine.nics.size() << "\n";
  const topology::Fabric fabric = machine.fabrics().fastest();
  out << "  fabric " << topology::kFabricNames[static_cast<size_t>(fabric)];
  if (const coll::Cards cards = machine.fabrics().describe_fastest(); cards.rdma) {
    const bool is_assumed =
        std::any_of(machine.nics.begin(), machine.nics.end(), [&](const topology::Nic& nic) {
          return nic.fabric == fabric && nic.gigabits == cards.gigabits && !nic.is_rate_known;
        });
    out << ", " << cards.count << " x " << cards.gigabits << " Gbit/s"
        << (is_assumed ? " (assumed, as the cards do not say)" : "");
  }
  out << "\n";
  if (machine.gpus.empty()) return;
  const auto row = [&](const std::vector<std::string>& cells, int width) {
    std::string line = text("  ", std::left, std::setw(6), cells[0]);
    for (size_t i = 1; i < cells.size(); ++i)
      line += text(std::left, std::setw(width), cells[i], " ");
    out << line.erase(line.find_last_not_of(' ') + 1) << "\n";
  };
  std::vector<std::string> heading = {""};
  out << "\n";
  row({"", "bus", "package", "NUMA", "card", "name"}, 12);
  for (const topology::Gpu& gpu : machine.gpus) {
    const topology::Nic* nic = machine.nic_for(gpu.bus, fabric);
    heading.push_back(text("GPU", heading.size() - 1));
    row({heading.back(), topology::format_bus(gpu.bus), number_or_dash(gpu.spot.package),
         number_or_dash(gpu.spot.numa), nic != nullptr ? nic->name : "-", gpu.name},
        12);
  }
  out << "\n";
  row(heading, 12);
  for (size_t i = 0; i < machine.gpus.size(); ++i) {
    std::vector<std::string> cells = {heading[i + 1]};
    for (const topology::Gpu& other : machine.gpus) {
      cells.push_back(describe(machine.link(machine.gpus[i].bus, other.bus)));
    }
    row(cells, 12);
  }
  const bool has_switch =
      std::any_of(machine.gpus.begin(), machine.gpus.end(),
                  [](const topology::Gpu& gpu) { return gpu.switch_links > 0; });
  if (machine.gpus.size() > 1 && machine.direct_links.empty() && !has_switch) {
    out << "\n  No NVLink, xGMI or Xe Link is known, but some may be missing here. A file has them "
           "only if\n"
           "  lstopo could ask the GPUs' management library.\n";
  }
}

void draw_machine(const Machine& machine, std::ostream& out) {
  constexpr const char* kFast = ", color=darkgreen, penwidth=2";
  Drawing drawing;
  for (int package = 0; package < machine.packages; ++package) {
    drawing.add(text("package", package, " [", label(text("package ", package)), "]"));
    if (package > 0) drawing.add(text("package", package - 1, " -- package", package));
  }
  for (size_t i = 0; i < machine.gpus.size(); ++i) {
    const topology::Gpu& gpu = machine.gpus[i];
    drawing.add(text("gpu", i, " [", label(text("GPU", i)), ", tooltip=", std::quoted(gpu.name),
                     ", style=filled, fillcolor=palegreen]"));
    drawing.plug_in(text("gpu", i), gpu.spot);
    if (gpu.switch_links > 0) {
      drawing.add(text("gpu", i, " -- NVSwitch [", label(text("x", gpu.switch_links)), kFast, "]"));
    }
    for (size_t earlier = 0; earlier < i; ++earlier) {
      const Link link = machine.link(machine.gpus[earlier].bus, gpu.bus);
      if (!is_direct(link.path) || link.path == Path::nvswitch) continue;
      drawing.add(text("gpu", earlier, " -- gpu", i, " [", label(describe(link)), kFast, "]"));
    }
  }
  for (size_t i = 0; i < machine.nics.size(); ++i) {
    drawing.add(
        text("card", i, " [", label(machine.nics[i].name), ", style=filled, fillcolor=lightblue]"));
    drawing.plug_in(text("card", i), machine.nics[i].spot);
  }
  out << "graph machine {\n  graph [layout=neato, overlap=false, splines=true];\n"
         "  node [shape=box];\n  edge [len=1.6, fontsize=10];\n"
      << drawing.statements() << "}\n";
}

}  // namespace convoy::info
