#include "gpu/level_zero/vendor_runtime.h"

#include <cstring>

#include "base/library.h"
#include "gpu/level_zero/ze_context.h"

namespace convoy::gpu::ze {
namespace {

// The loader maps it in zeInit, and lets go of it if that fails. Then some loaders crash in any
// call.
bool driver_is_mapped() { return is_loaded("libze_intel_gpu"); }

class ZeVendorRuntime final : public VendorRuntime {
 public:
  explicit ZeVendorRuntime(const Api& api) : api_(api) {}

  Location locate(const void* address) override {
    if (address == nullptr || !is_running()) return {};
    for (const std::unique_ptr<Driver>& driver : drivers_) {
      AllocationProperties found{};
      Handle device = nullptr;
      api_.zeMemGetAllocProperties(driver->context(), address, &found, &device);
      if (found.kind == AllocationProperties::unknown) {
        if (driver->shows_other_contexts_memory() || host_can_read(address)) continue;
        fail(
            "a buffer is not in host memory, and this Level Zero driver hides the program's "
            "allocations from"
            " Convoy. Pass host memory to MPI, or use another version of the driver.");
      }
      const bool shared = found.kind == AllocationProperties::shared;
      if (!shared && found.kind != AllocationProperties::device)
        return {nullptr, 0, 0, false, true};
      void* base = nullptr;
      size_t bytes = 0;
      api_.zeMemGetAddressRange(driver->context(), address, &base, &bytes);
      const auto begin = reinterpret_cast<uintptr_t>(base);
      // Shared memory may belong to no device in particular.
      Device& owner = start(*driver, device != nullptr ? device : driver->roots()[0]);
      owner.managed_ranges().note(begin, begin + bytes, shared);
      return {&owner, begin, begin + bytes, shared};
    }
    return {};
  }

  Device* owner_of_stream(Handle /*stream*/) override { return nullptr; }

  Wiring wiring(const std::vector<BusId>& /*others*/) override {
    Wiring found{Vendor::level_zero};
    std::vector<Handle> vertices;
    for (size_t i = 0; is_running() && i < roots_.size(); ++i) {
      const auto [driver, root] = roots_[i];
      std::vector<Handle> tiles = driver->describe(root).tiles;
      if (tiles.empty()) tiles = {root};
      for (Handle tile : tiles) {
        const Gpu gpu = driver->describe(tile);
        Handle vertex = nullptr;
        CONVOY_ZE(api_, zeDeviceGetFabricVertexExp, tile, &vertex);
        for (size_t other = 0; other < vertices.size(); ++other) {
          if (has_xe_link(vertex, vertices[other]))
            found.links.push_back({gpu.bus, found.gpus[other].bus, 1});
        }
        found.gpus.push_back({gpu.bus, gpu.name});
        vertices.push_back(vertex);
      }
    }
    return found;
  }

  std::string initialise() override {
    constexpr uint32_t kGpusOnly = 1;
    const Status status = CONVOY_ZE(api_, zeInit, kGpusOnly);
    if (status.code != 0) return describe(status);
    return is_running() ? "" : "Level Zero finds no Intel GPU";
  }

  int gpu_count() const override { return running_ ? static_cast<int>(roots_.size()) : 0; }

  Device& start(int ordinal) override {
    return start(*roots_.at(ordinal).first, roots_.at(ordinal).second);
  }

  void release_devices() override {
    const std::lock_guard lock(mutex_);
    current_.clear();
    devices_.clear();
  }

 private:
  Device& start(Driver& driver, Handle device) {
    const std::lock_guard lock(mutex_);
    return renew(current_[device], [&] { return make_context(driver, device); });
  }

  bool has_xe_link(Handle one, Handle other) const {
    if (one == nullptr || other == nullptr) return false;
    for (Handle edge : list_of<Handle>(api_.zeFabricEdgeGetExp, one, other)) {
      EdgeProperties properties{};
      CONVOY_ZE(api_, zeFabricEdgeGetPropertiesExp, edge, &properties);
      if (std::strstr(properties.model.data(), "XeLink") != nullptr) return true;
    }
    return false;
  }

  bool is_running() override {
    if (running_) return true;
    const std::lock_guard lock(mutex_);
    if (running_ || !driver_is_mapped()) return running_;
    for (Handle handle : list_of<Handle>(api_.zeDriverGet)) {
      std::unique_ptr<Driver> driver = Driver::meet(api_, handle);
      if (!driver) continue;
      for (Handle root : driver->roots()) roots_.emplace_back(driver.get(), root);
      drivers_.push_back(std::move(driver));
    }
    return running_ = !drivers_.empty();
  }

  const Api api_;
  std::atomic<bool> running_ = false;
  std::vector<std::unique_ptr<Driver>> drivers_;
  std::vector<std::pair<Driver*, Handle>> roots_;  // by ordinal
  std::map<Handle, Device*> current_;
};

}  // namespace

Connection connect(bool load) {
  if (!load && !driver_is_mapped()) return {};
  std::string refusal;
  void* loader = loaded_library("libze_loader");
  if (loader == nullptr && load) loader = load_library({"libze_loader.so.1"}, refusal);
  if (loader == nullptr) return {nullptr, refusal};
  Api api;
  if (const char* missing = api.bind(loader))
    return Connection::too_old("libze_loader", missing, "Level Zero 1.0");
  return {std::make_unique<ZeVendorRuntime>(api), {}};
}

}  // namespace convoy::gpu::ze
