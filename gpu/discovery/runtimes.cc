#include "gpu/discovery/runtimes.h"

#include "config.h"
#include "gpu/cuda/vendor_runtime.h"
#include "gpu/hip/vendor_runtime.h"
#include "gpu/level_zero/vendor_runtime.h"

namespace convoy::gpu {
namespace {

constexpr Vendors kBuilt = (CONVOY_HAVE_CUDA ? only(Vendor::cuda) : 0) |
                           (CONVOY_HAVE_ROCM ? only(Vendor::rocm) : 0) | only(Vendor::level_zero);

std::atomic<Vendors> unusable_vendors = 0;
std::array<std::atomic<VendorRuntime*>, kVendors.size()> runtimes{};

Connection connect(Vendor vendor, bool load) {
  if (vendor == Vendor::level_zero) return ze::connect(load);
#if CONVOY_HAVE_CUDA
  if (vendor == Vendor::cuda) return cuda::connect(load);
#endif
#if CONVOY_HAVE_ROCM
  if (vendor == Vendor::rocm) return hip::connect(load);
#endif
  return {nullptr, text("Convoy was built without ", name(vendor))};
}

}  // namespace

VendorRuntime* runtime_of(Vendor vendor) { return runtimes[static_cast<size_t>(vendor)]; }

const LibraryWatch RuntimeSearch::watch_;
std::atomic<uint64_t> RuntimeSearch::searched_at_ = 0;
std::atomic<Vendors> RuntimeSearch::found_ = 0;

void RuntimeSearch::look_again() {
  const uint64_t stamp = watch_.stamp();
  for (const Vendor vendor : kVendors) look(vendor, false);
  searched_at_ = stamp;
}

// Without a lock: dlopen takes the loader's, which a thread that calls MPI may hold already.
std::string RuntimeSearch::look(Vendor vendor, bool load) {
  if (runtime_of(vendor) == nullptr) {
    Connection connection = connect(vendor, load);
    if (connection.unusable) unusable_vendors |= only(vendor);
    if (!connection.vendor_runtime) return connection.refusal;
    VendorRuntime* made = connection.vendor_runtime.release();
    VendorRuntime* none = nullptr;
    if (!runtimes[static_cast<size_t>(vendor)].compare_exchange_strong(none, made)) delete made;
  }
  runtime_of(vendor)->notice_new_libraries();
  found_ |= only(vendor);
  return {};
}

std::vector<VendorRuntime*> loaded_runtimes() {
  std::vector<VendorRuntime*> all;
  for (const Vendor vendor : kVendors) {
    if ((loaded_vendors() & only(vendor)) != 0) all.push_back(runtime_of(vendor));
  }
  return all;
}

bool any_driver_runs() {
  const std::vector<VendorRuntime*> all = loaded_runtimes();
  return std::any_of(all.begin(), all.end(), std::mem_fn(&VendorRuntime::is_running));
}

Device* owner_of_stream(Handle stream) {
  // A driver would follow the pointer.
  if (reinterpret_cast<uintptr_t>(stream) > kLastSpecialStream && !host_can_read(stream))
    return nullptr;
  for (VendorRuntime* vendor_runtime : loaded_runtimes()) {
    if (Device* owner = vendor_runtime->owner_of_stream(stream)) return owner;
  }
  return nullptr;
}

Location ask_drivers(const void* address) {
  const Vendors loaded = loaded_vendors();
  for (const Vendor vendor : kVendors) {
    if ((loaded & only(vendor)) == 0) continue;
    const Location location = runtime_of(vendor)->locate(address);
    if (location.device != nullptr || location.pinned) return location;
  }
  return {};
}

bool can_serve(Vendor vendor) {
  loaded_vendors();
  return (kBuilt & ~unusable_vendors & only(vendor)) != 0;
}

std::string start_driver(Vendor vendor) {
  std::string refusal = RuntimeSearch::look(vendor, true);
  VendorRuntime* vendor_runtime = runtime_of(vendor);
  return vendor_runtime == nullptr ? refusal : vendor_runtime->initialise();
}

Attempt<Device*> start_gpu(int choice) {
  std::string refusals;
  for (const Vendor vendor : kVendors) {
    const std::string refusal = start_driver(vendor);
    VendorRuntime* vendor_runtime = runtime_of(vendor);
    if (refusal.empty()) return {&vendor_runtime->start(choice % vendor_runtime->gpu_count()), {}};
    refusals += text(refusals.empty() ? "" : "; ", refusal);
  }
  return {nullptr, std::move(refusals)};
}

}  // namespace convoy::gpu
