#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "base/library_watch.h"
#include "gpu/device.h"
#include "gpu/discovery/host_ranges.h"

namespace convoy::gpu {

// What an address belongs to. Pinned memory counts as the host's, managed memory as a device's.
struct Location {
  Device* device = nullptr;  // null for host memory
  uintptr_t begin = 0;       // of a device's allocation
  uintptr_t end = 0;
  bool managed = false;
  bool pinned = false;  // host memory that a driver knows

  bool holds(const void* address) const {
    return begin <= reinterpret_cast<uintptr_t>(address) &&
           reinterpret_cast<uintptr_t>(address) < end;
  }
};

// One vendor's driver. It owns its devices.
class VendorRuntime {
 public:
  virtual ~VendorRuntime() = default;

  // Never initialises the driver.
  virtual Location locate(const void* address) = 0;
  virtual void notice_new_libraries() {}
  // Of the GPUs that this process sees, and of `others` that may be hidden from it. Empty while the
  // driver is not running.
  virtual Wiring wiring(const std::vector<BusId>& others) = 0;
  // For tools, which have no program to do it. Returns why there is no GPU, or nothing.
  virtual std::string initialise() = 0;
  // Then these two may be used.
  virtual int gpu_count() const = 0;
  virtual Device& start(int ordinal) = 0;
  // Those that are alive, of the devices that it has handed out.
  std::vector<Device*> devices();
  // No queue, region or lease of any device may be left.
  virtual void release_devices() = 0;

 protected:
  // With the mutex held. `known` is null at first, and is replaced if the program has reset it.
  Device& renew(Device*& known, FunctionRef<std::unique_ptr<Context>()> make_context);

  std::mutex mutex_;
  std::vector<std::unique_ptr<Device>> devices_;  // dead ones too, which others still point to
};

// What a look for one vendor's driver finds.
struct Connection {
  std::unique_ptr<VendorRuntime> vendor_runtime;
  std::string refusal;
  bool unusable = false;  // it is loaded, and Convoy cannot serve it

  // Also tells the user.
  static Connection too_old(const char* library, const char* lacking, const char* needed);
};

// For back ends. It lets the kernel try the address, which cannot crash.
bool host_can_read(const void* address);

class RuntimeSearch {
 public:
  __attribute__((always_inline)) static bool any() { return found_ != 0 || loaded() != 0; }
  __attribute__((always_inline)) static Vendors loaded() {
    if (searched_at_ != watch_.stamp()) look_again();
    return found_;
  }
  static VendorRuntime* of(Vendor vendor) { return runtimes_[static_cast<size_t>(vendor)]; }
  static Vendors unusable() { return unusable_; }
  // Returns why nothing was found, if so.
  static std::string look(Vendor vendor, bool load);

 private:
  static void look_again();

  static const LibraryWatch watch_;
  static inline std::atomic<uint64_t> searched_at_ = 0;
  static inline std::atomic<Vendors> found_ = 0;
  static inline std::atomic<Vendors> unusable_ = 0;
  static inline std::array<std::atomic<VendorRuntime*>, kVendors.size()> runtimes_{};
};

// Whether the process has loaded a GPU driver. Cheap enough for every call.
__attribute__((always_inline)) inline bool any_runtime() { return RuntimeSearch::any(); }
inline Vendors loaded_vendors() { return RuntimeSearch::loaded(); }
std::vector<VendorRuntime*> loaded_runtimes();

// False without that back end, or if the driver that the process has loaded is too old for it.
bool can_serve(Vendor vendor);

// For tools: loads a driver, and starts GPU number `choice` modulo their count.
Attempt<Device*> start_gpu(int choice);
// Likewise, but makes no context. Returns why there is no GPU, or nothing.
std::string start_driver(Vendor vendor);

Location ask_drivers(const void* address);
inline Location locate(const void* address) {
  return !any_runtime() || HostRanges::hold(address) ? Location{} : ask_drivers(address);
}

}  // namespace convoy::gpu
