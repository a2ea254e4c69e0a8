#include "tools/run/nearest.h"

#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "gpu/discovery/runtimes.h"
#include "topology/discovery.h"

namespace convoy::run {
namespace {

// The GPUs that the process sees, by ordinal.
struct Visible {
  gpu::Vendor vendor;
  size_t count;
  std::array<gpu::BusId, 256> buses;
  std::array<char, 1024> refusal;
};

Visible ask_the_drivers() {
  Visible found{};
  std::string refusals;
  for (const gpu::Vendor vendor : gpu::kVendors) {
    const std::string refusal = gpu::start_driver(vendor);
    refusals += text(refusals.empty() ? "" : "; ", refusal);
    if (!refusal.empty()) continue;
    found.vendor = vendor;
    const gpu::Wiring wiring = gpu::runtime_of(vendor)->wiring({});
    // Then an ordinal stands for a whole card.
    const bool composite =
        wiring.gpus.size() > static_cast<size_t>(gpu::runtime_of(vendor)->gpu_count());
    for (const auto& gpu : wiring.gpus) {
      const bool is_listed = composite && found.count > 0 &&
                             gpu::card_of(found.buses[found.count - 1]) == gpu::card_of(gpu.bus);
      if (!is_listed && found.count < found.buses.size()) found.buses[found.count++] = gpu.bus;
    }
    return found;
  }
  refusals.copy(found.refusal.data(), found.refusal.size() - 1);
  return found;
}

// In a child, so that the program starts in a process that no driver has touched.
Visible visible_gpus() {
  std::array<int, 2> ends{};
  const pid_t child = pipe(ends.data()) == 0 ? fork() : -1;
  if (child < 0) fail("cannot start a process: ", std::strerror(errno));
  Visible found{};
  if (child == 0) {
    found = ask_the_drivers();
    _exit(write(ends[1], &found, sizeof found) == sizeof found ? 0 : 1);
  }
  close(ends[1]);
  const bool answered = read(ends[0], &found, sizeof found) == sizeof found;
  close(ends[0]);
  waitpid(child, nullptr, 0);
  if (!answered || found.count == 0) fail("no GPU was found (", found.refusal.data(), ")");
  return found;
}

// 0 in the NUMA domain of one of this process's CPUs, 1 in the package of one, and else 2.
int distance_to(const topology::Gpu* gpu, const topology::Machine& machine) {
  cpu_set_t own;
  if (gpu == nullptr || sched_getaffinity(0, sizeof own, &own) != 0) return 2;
  int least = 2;
  for (const auto& [cpu, spot] : machine.cpus) {
    if (cpu >= CPU_SETSIZE || !CPU_ISSET(cpu, &own)) continue;
    least = std::min(least, spot.numa == gpu->spot.numa         ? 0
                            : spot.package == gpu->spot.package ? 1
                                                                : 2);
  }
  return least;
}

int local_rank() {
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PALS_LOCAL_RANKID",
                           "MV2_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"}) {
    if (const char* value = std::getenv(name)) return std::abs(std::atoi(value));
  }
  return 0;
}

// The ranks cannot talk yet. So each holds a name, in a socket that nothing connects to: the
// program inherits it, and it goes with the process, however that ends.
bool claim(gpu::BusId bus, int turn) {
  const std::string name = text("convoy-run ", getuid(), " ", bus, " ", turn);
  sockaddr_un address{AF_UNIX, {}};
  name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  const int holder = socket(AF_UNIX, SOCK_STREAM, 0);
  if (bind(holder, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0) return true;
  const bool taken = errno == EADDRINUSE;
  close(holder);
  return !taken;
}

size_t choose(const Visible& visible) {
  const topology::Machine machine = topology::own_machine();
  // Among equals the local rank decides, so that a rerun places the ranks alike.
  std::vector<std::pair<int, size_t>> by_distance;
  for (size_t i = 0; i < visible.count; ++i) {
    const size_t ordinal = (local_rank() + i) % visible.count;
    by_distance.emplace_back(distance_to(machine.gpu_at(visible.buses[ordinal]), machine), ordinal);
  }
  std::stable_sort(by_distance.begin(), by_distance.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });
  for (int turn = 0; turn < 4096; ++turn) {
    for (const auto& [distance, ordinal] : by_distance) {
      if (claim(visible.buses[ordinal], turn)) return ordinal;
    }
  }
  return by_distance[0].second;
}

}  // namespace

void put_nearest_gpu_first() {
  const Visible visible = visible_gpus();
  const char* variable = traits(visible.vendor).visible_devices;
  // HIP falls back on CUDA's variable. Its entries may be UUIDs, whose letter case counts.
  const char* given = std::getenv(variable);
  if (given == nullptr && visible.vendor == gpu::Vendor::rocm)
    given = std::getenv("CUDA_VISIBLE_DEVICES");
  std::istringstream entries(given != nullptr ? given : "");
  std::vector<std::string> names(visible.count);
  for (size_t i = 0; i < names.size(); ++i) {
    if (!std::getline(entries, names[i], ',')) names[i] = text(i);
  }
  const size_t first = choose(visible);
  std::string list;
  // Where the order is the driver's, only hiding the others puts one first.
  const size_t shown = traits(visible.vendor).variable_orders ? names.size() : 1;
  for (size_t i = 0; i < shown; ++i)
    list += text(i == 0 ? "" : ",", names[(first + i) % names.size()]);
  setenv(variable, list.c_str(), 1);
}

}  // namespace convoy::run
