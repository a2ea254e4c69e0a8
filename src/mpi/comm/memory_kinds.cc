#include "mpi/comm/memory_kinds.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "base/immortal.h"
#include "base/words.h"
#include "mpi/pmpi/awareness.h"
#include "mpi/pmpi/real.h"

namespace convoy::mpi::memory_kinds {
namespace {

constexpr const char* kSupported = "mpi_memory_alloc_kinds";

struct Requested {
  std::mutex mutex;
  std::set<std::string> kinds;
};

std::string without_restrictors(const std::string& kind) { return kind.substr(0, kind.find(':')); }

}  // namespace

bool are_on_host(const std::string& kinds) {
  const std::vector<std::string> all = split(kinds, ",");
  return !all.empty() && std::all_of(all.begin(), all.end(), [](const std::string& kind) {
    const std::string name = without_restrictors(kind);
    return name == "system" || name == "mpi" || kind == name + ":host";
  });
}

void note_request(MPI_Info info) {
  auto& requested = immortal<Requested>();
  const std::lock_guard lock(requested.mutex);
  for (std::string& kind : split(value_in(info, kSupported).value_or(""), ","))
    requested.kinds.insert(std::move(kind));
}

void add_served(MPI_Info info) {
  std::string value = value_in(info, kSupported).value_or("mpi,system");
  const std::vector<std::string> listed = split(value, ",");
  const auto add = [&](const std::string& kind) {
    if (std::count(listed.begin(), listed.end(), kind) == 0) value += "," + kind;
  };
  auto& requested = immortal<Requested>();
  const std::lock_guard lock(requested.mutex);
  const size_t before = value.size();
  for (const gpu::Vendor vendor : gpu::kVendors) {
    if (!convoy_says_yes(vendor)) continue;
    const std::string name = traits(vendor).memory_kind;
    add(name);
    for (const std::string& kind : requested.kinds) {
      if (kind != name && without_restrictors(kind) == name) add(kind);
    }
  }
  if (value.size() > before) check(PMPI_Info_set(info, kSupported, value.c_str()), "MPI_Info_set");
}

}  // namespace convoy::mpi::memory_kinds
