#include "gpu/discovery/runtimes.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/log.h"
#include "config.h"
#include "gpu/cuda/vendor_runtime.h"
#include "gpu/hip/vendor_runtime.h"

namespace convoy::gpu {
namespace {

constexpr Vendors kBuilt =
    (CONVOY_HAVE_CUDA ? only(Vendor::cuda) : 0) | (CONVOY_HAVE_ROCM ? only(Vendor::rocm) : 0);

Connection connect(Vendor vendor, [[maybe_unused]] bool load) {
#if CONVOY_HAVE_CUDA
  if (vendor == Vendor::cuda) return cuda::connect(load);
#endif
#if CONVOY_HAVE_ROCM
  if (vendor == Vendor::rocm) return hip::connect(load);
#endif
  return {nullptr, text("Convoy was built without ", name(vendor))};
}

}  // namespace

Connection Connection::too_old(const char* library, const char* lacking, const char* needed) {
  std::string refusal =
      text(library, " lacks ", lacking, ", so GPU buffers go to MPI unchanged; Convoy needs ",
           needed, " or later");
  say_once(refusal);
  return {nullptr, std::move(refusal), true};
}

std::vector<Device*> VendorRuntime::devices() {
  const std::lock_guard lock(mutex_);
  std::vector<Device*> alive;
  for (const std::unique_ptr<Device>& device : devices_) {
    if (device->alive()) alive.push_back(device.get());
  }
  return alive;
}

Device& VendorRuntime::renew(Device*& known, FunctionRef<std::unique_ptr<Context>()> make_context) {
  if (known != nullptr && known->alive()) return *known;
  for (const std::unique_ptr<Device>& device : devices_) {
    if (!device->alive()) device->drop_idle_resources();
  }
  known = devices_.emplace_back(std::make_unique<Device>(make_context())).get();
  return *known;
}

bool host_can_read(const void* address) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return false;
  const bool readable = ::write(ends[1], address, 1) == 1;
  for (const int end : ends) close(end);
  return readable;
}

const LibraryWatch RuntimeSearch::watch_;

void RuntimeSearch::look_again() {
  const uint64_t stamp = watch_.stamp();
  for (const Vendor vendor : kVendors) look(vendor, false);
  searched_at_ = stamp;
}

// Without a lock: dlopen takes the loader's, which a thread that calls MPI may hold already.
std::string RuntimeSearch::look(Vendor vendor, bool load) {
  if (of(vendor) == nullptr) {
    Connection connection = connect(vendor, load);
    if (connection.unusable) unusable_ |= only(vendor);
    if (!connection.vendor_runtime) return connection.refusal;
    VendorRuntime* made = connection.vendor_runtime.release();
    VendorRuntime* none = nullptr;
    if (!runtimes_[static_cast<size_t>(vendor)].compare_exchange_strong(none, made)) delete made;
  }
  of(vendor)->notice_new_libraries();
  found_ |= only(vendor);
  return {};
}

std::vector<VendorRuntime*> loaded_runtimes() {
  std::vector<VendorRuntime*> all;
  for (const Vendor vendor : kVendors) {
    if ((loaded_vendors() & only(vendor)) != 0) all.push_back(RuntimeSearch::of(vendor));
  }
  return all;
}

Location ask_drivers(const void* address) {
  const Vendors loaded = loaded_vendors();
  for (const Vendor vendor : kVendors) {
    if ((loaded & only(vendor)) == 0) continue;
    const Location location = RuntimeSearch::of(vendor)->locate(address);
    if (location.device != nullptr || location.pinned) return location;
  }
  return {};
}

bool can_serve(Vendor vendor) {
  loaded_vendors();
  return (kBuilt & ~RuntimeSearch::unusable() & only(vendor)) != 0;
}

std::string start_driver(Vendor vendor) {
  std::string refusal = RuntimeSearch::look(vendor, true);
  VendorRuntime* vendor_runtime = RuntimeSearch::of(vendor);
  return vendor_runtime == nullptr ? refusal : vendor_runtime->initialise();
}

Attempt<Device*> start_gpu(int choice) {
  std::string refusals;
  for (const Vendor vendor : kVendors) {
    const std::string refusal = start_driver(vendor);
    VendorRuntime* vendor_runtime = RuntimeSearch::of(vendor);
    if (refusal.empty()) return {&vendor_runtime->start(choice % vendor_runtime->gpu_count()), {}};
    refusals += text(refusals.empty() ? "" : "; ", refusal);
  }
  return {nullptr, std::move(refusals)};
}

}  // namespace convoy::gpu
