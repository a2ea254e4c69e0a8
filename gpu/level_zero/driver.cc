#include "gpu/level_zero/driver.h"

#include "base/error.h"

namespace convoy::gpu::ze {

std::unique_ptr<Driver> Driver::meet(const Api& api, Handle handle) {
  // A loader may report such a driver after a failed zeInit.
  if (handle == nullptr) return nullptr;
  std::unique_ptr<Driver> driver(new Driver(api));
  for (Handle device : list_of<Handle>(api.zeDeviceGet, handle)) {
    DeviceProperties properties{};
    api.zeDeviceGetProperties(device, &properties);
    if (properties.kind == DeviceProperties::kGpu && properties.vendor == kIntel)
      driver->roots_.push_back(device);
  }
  if (driver->roots_.empty()) return nullptr;
  const ContextDescription plain{};
  const Status status = CONVOY_ZE(api, zeContextCreate, handle, &plain, &driver->context_);
  if (status.code != 0)
    fail("cannot tell an Intel GPU's buffers from the host's: ", ze::describe(status));
  driver->shows_others_ = driver->try_another_context(handle);
  for (const auto& extension :
       list_of<ExtensionProperties>(api.zeDriverGetExtensionProperties, handle))
    driver->can_pin_ |=
        std::string_view(extension.name.data()) == SystemMemoryDescription::kExtension;
  return driver;
}

// With host memory, which wakes no GPU that this process may have no use for.
bool Driver::try_another_context(Handle handle) const {
  const ContextDescription plain{};
  const HostMemoryDescription host{};
  Handle other = nullptr;
  void* memory = nullptr;
  AllocationProperties found{};
  if (api_.zeContextCreate(handle, &plain, &other) != 0) return false;
  if (api_.zeMemAllocHost(other, &host, 1, 0, &memory) == 0) {
    api_.zeMemGetAllocProperties(context_, memory, &found, nullptr);
    api_.zeMemFree(other, memory);
  }
  api_.zeContextDestroy(other);
  return found.kind == AllocationProperties::host;
}

Gpu Driver::describe(Handle device) const {
  DeviceProperties properties{};
  api_.zeDeviceGetProperties(device, &properties);
  Gpu gpu{device, properties.name.data(), properties.uuid, kNoBus,
          list_of<Handle>(api_.zeDeviceGetSubDevices, device)};
  PciProperties pci{};
  if (CONVOY_ZE(api_, zeDevicePciGetPropertiesExt, device, &pci).code == 0)
    gpu.bus = bus_id(pci.domain, pci.bus, pci.device);
  // Whatever the hierarchy and the mask, a tile's UUID ends in its number plus one.
  const int tile = properties.uuid.back() - 1;
  if (tile >= 0 && tile < kMaxTiles) {
    gpu.name += text(", tile ", tile);
    if (gpu.bus != kNoBus) gpu.bus = tile_of(gpu.bus, tile);
  }
  return gpu;
}

Status Driver::make_events() {
  constexpr uint32_t kAtOnce = 64;
  const EventPoolDescription many{{}, EventPoolDescription::kHostVisible, kAtOnce};
  Handle pool = nullptr;
  Status status = CONVOY_ZE(api_, zeEventPoolCreate, context_, &many, 0, nullptr, &pool);
  for (uint32_t index = 0; index < kAtOnce && status.code == 0; ++index) {
    const EventDescription one{
        {}, index, EventDescription::kHostScope, EventDescription::kHostScope};
    Handle event = nullptr;
    status = CONVOY_ZE(api_, zeEventCreate, pool, &one, &event);
    if (status.code == 0) idle_events_.push_back(event);
  }
  return status;
}

Status Driver::take_signal(std::shared_ptr<Signal>& signal) {
  std::unique_lock lock(mutex_);
  if (const Status status = idle_events_.empty() ? make_events() : Status{}; status.code != 0)
    return status;
  Handle event = idle_events_.back();
  idle_events_.pop_back();
  lock.unlock();
  signal.reset(new Signal(event), [this](const Signal* done) {
    const std::unique_ptr<const Signal> owned(done);
    const std::lock_guard guard(mutex_);
    idle_events_.push_back(done->event);
  });
  return CONVOY_ZE(api_, zeEventHostReset, event);
}

Status Driver::query(Signal& signal) const {
  if (signal.happened) return {};
  const Status status = CONVOY_ZE(api_, zeEventQueryStatus, signal.event);
  if (status.code == 0) signal.happened = true;
  return status.code == kNotReady ? Status{} : status;
}

Status Driver::pin(void* address, uint64_t bytes) {
  if (!can_pin_) return {SystemMemoryDescription::kExtension, kUnsupported};
  auto* start = static_cast<char*>(address);
  const std::lock_guard lock(mutex_);
  // The driver would allow an overlap, and tear both mappings down with either.
  const auto next = pinned_.lower_bound(start + bytes);
  if (next != pinned_.begin() && std::prev(next)->first + std::prev(next)->second > start)
    return {"pinning memory twice", kInvalidArgument};
  const SystemMemoryDescription pages{{}, address, bytes};
  HostMemoryDescription host{};
  host.header.next = &pages;
  void* same = nullptr;
  const Status status = CONVOY_ZE(api_, zeMemAllocHost, context_, &host, bytes, 0, &same);
  if (status.code == 0) pinned_[start] = bytes;
  return status;
}

Status Driver::unpin(void* address) {
  const std::lock_guard lock(mutex_);
  pinned_.erase(static_cast<char*>(address));
  return CONVOY_ZE(api_, zeMemFree, context_, address);
}

}  // namespace convoy::gpu::ze
