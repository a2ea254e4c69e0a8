// Finds the vendors' runtimes that the program has loaded.
#pragma once

#include <atomic>

#include "base/library_watch.h"
#include "gpu/discovery/host_ranges.h"
#include "gpu/vendor_runtime.h"

namespace convoy::gpu {

class RuntimeSearch {
 public:
  __attribute__((always_inline)) static bool any() { return found_ != 0 || loaded() != 0; }
  __attribute__((always_inline)) static Vendors loaded() {
    if (searched_at_ != watch_.stamp()) look_again();
    return found_;
  }

 private:
  friend std::string start_driver(Vendor vendor);
  // Returns why nothing was found, if so.
  static std::string look(Vendor vendor, bool load);
  static void look_again();

  static const LibraryWatch watch_;
  static std::atomic<uint64_t> searched_at_;
  static std::atomic<Vendors> found_;
};

// Whether the process has loaded a GPU driver. Cheap enough for every call.
__attribute__((always_inline)) inline bool any_runtime() { return RuntimeSearch::any(); }
inline Vendors loaded_vendors() { return RuntimeSearch::loaded(); }
// Null unless it has been found.
VendorRuntime* runtime_of(Vendor vendor);
std::vector<VendorRuntime*> loaded_runtimes();
bool any_driver_runs();

// False without that back end, or if the driver that the process has loaded is too old for it.
bool can_serve(Vendor vendor);

// For tools: loads a driver, and starts GPU number `choice` modulo their count.
Attempt<Device*> start_gpu(int choice);
// Likewise, but makes no context. Returns why there is no GPU, or nothing.
std::string start_driver(Vendor vendor);

// Null if no running driver knows the stream. A null handle gives the thread's current device.
Device* owner_of_stream(Handle stream);

Location ask_drivers(const void* address);
inline Location locate(const void* address) {
  return !any_runtime() || HostRanges::hold(address) ? Location{} : ask_drivers(address);
}

}  // namespace convoy::gpu
