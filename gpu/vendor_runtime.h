// What a vendor must supply for the whole process.
#pragma once

#include "gpu/device.h"

namespace convoy::gpu {

// What an address belongs to. Pinned memory counts as the host's, managed memory as a device's.
struct Location {
  Device* device = nullptr;  // null for host memory
  uintptr_t begin = 0;       // of a device's allocation
  uintptr_t end = 0;
  bool managed = false;
  bool pinned = false;  // host memory that a driver knows
  // A plain copy to it may outlast its call, and some of Convoy's calls follow no stream.
  bool copies_lag = false;

  bool holds(const void* address) const {
    return begin <= reinterpret_cast<uintptr_t>(address) &&
           reinterpret_cast<uintptr_t>(address) < end;
  }
};

// One vendor's driver. It owns its devices.
class VendorRuntime {
 public:
  virtual ~VendorRuntime() = default;

  // Whether the program has started the driver, and not just loaded it.
  virtual bool is_running() = 0;
  // Never initialises the driver.
  virtual Location locate(const void* address) = 0;
  // Null if the driver is not running, or refuses the handle. A null handle gives the thread's
  // current device.
  virtual Device* owner_of_stream(Handle stream) = 0;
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

// From now on, as if CONVOY_STREAM were none.
void let_calls_follow_no_stream();
bool some_calls_follow_no_stream();

// For back ends. It lets the kernel try the address, which cannot crash.
bool host_can_read(const void* address);

}  // namespace convoy::gpu
