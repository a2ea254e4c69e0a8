#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "base/library_watch.h"
#include "gpu/device.h"
#include "gpu/host_ranges.h"

namespace convoy::gpu {

// What an address belongs to. Pinned memory counts as the host's, managed memory as a device's.
struct Location {
  Device* device = nullptr;  // null for host memory
  uintptr_t begin = 0;       // of a device's allocation
  uintptr_t end = 0;
  bool managed = false;

  bool holds(const void* address) const {
    return begin <= reinterpret_cast<uintptr_t>(address) &&
           reinterpret_cast<uintptr_t>(address) < end;
  }
};

// One vendor's driver. It owns its devices.
class Backend {
 public:
  virtual ~Backend() = default;

  // Never initialises the driver.
  virtual Location locate(const void* address) = 0;
  // Of the GPUs that this process sees, and of `others` that may be hidden from it. Empty while the
  // driver is not running.
  virtual Wiring wiring(const std::vector<BusId>& others) = 0;
  // For tools, which have no program to do it. Returns why there is no GPU, or nothing.
  virtual std::string initialise() = 0;
  // Then this takes GPU number `choice` modulo their count.
  virtual Device& start(int choice) = 0;
  // No queue, region or lease of any device may be left.
  virtual void release_devices() = 0;
};

class BackendSearch {
 public:
  __attribute__((always_inline)) static Backend* loaded() {
    if (found_ == nullptr && searched_at_ != watch_.stamp()) look_again();
    return found_;
  }
  // Returns why nothing was found, if so.
  static std::string look(bool load);

 private:
  static void look_again();

  static const LibraryWatch watch_;
  static inline std::atomic<uint64_t> searched_at_ = 0;
  static inline std::atomic<Backend*> found_ = nullptr;
};

// The back end for a driver that the process has loaded, or null. Cheap enough for every call.
__attribute__((always_inline)) inline Backend* loaded_backend() { return BackendSearch::loaded(); }

// False without a GPU back end, or if the driver that the process has loaded is too old for it.
bool can_serve_gpus();

// For tools: loads a driver, and starts a GPU.
Attempt<Device*> start_gpu(int choice);
// Likewise, but makes no context. Returns why there is no GPU, or nothing.
std::string start_driver();

inline Location locate(const void* address) {
  Backend* backend = loaded_backend();
  return backend == nullptr || HostRanges::hold(address) ? Location{} : backend->locate(address);
}

}  // namespace convoy::gpu
