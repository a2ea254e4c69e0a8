#include "gpu/hip/backend.h"

#include <map>

#include "base/library.h"
#include "gpu/hip/hip_context.h"
#include "gpu/hip/smi.h"

namespace convoy::gpu::hip {
namespace {

class HipBackend final : public Backend {
 public:
  HipBackend(void* library, const Runtime& runtime) : hip_(runtime) {
    // A library's handle also finds the symbols of those that it needs.
    find_symbol(library, "hsa_system_get_info", hsa_system_get_info_);
  }

  Location locate(const void* address) override {
    if (address == nullptr || !is_running()) return {};
    PointerAttributes found{};
    const Status status = CONVOY_HIP(hip_, hipPointerGetAttributes, &found, address);
    // After a fault, a program may well make host calls to report it.
    if (is_sticky(status.code) && !host_can_read(address)) fail(hip_.describe(status));
    // ROCm 5 fails on ordinary memory, and numbers the types differently.
    const int device_type = hip_.major >= 6 ? 2 : 1;
    if (status.code != 0) return {};
    if (found.managed == 0 && found.type != device_type)
      return {nullptr, 0, 0, false, found.type == device_type - 1};

    void* base = nullptr;
    size_t bytes = 0;
    CONVOY_HIP(hip_, hipMemGetAddressRange, &base, &bytes, const_cast<void*>(address));
    const auto begin = reinterpret_cast<uintptr_t>(base);
    return {&start(found.device), begin, begin + bytes, found.managed != 0};
  }

  Wiring wiring(const std::vector<BusId>& others) override {
    Wiring found{Vendor::rocm};
    const int count = is_running() ? hip_.gpu_count() : 0;
    for (int gpu = 0; gpu < count; ++gpu) {
      found.gpus.push_back({hip_.bus_of(gpu), hip_.name_of(gpu)});
      for (int other = 0; other < gpu; ++other) {
        uint32_t type = 0;
        uint32_t hops = 0;
        CONVOY_HIP(hip_, hipExtGetLinkTypeAndHopCount, gpu, other, &type, &hops);
        if (type != kXgmi || hops != 1) continue;
        found.links.push_back({found.gpus[gpu].bus, found.gpus[other].bus, 1});
      }
    }
    if (count == 0) return found;
    found.add_gpus(others);
    add_xgmi_links(found);
    return found;
  }

  std::string initialise() override {
    note_version();
    return hip_.gpu_count() == 0 ? "the HIP runtime finds no GPU" : "";
  }

  int gpu_count() const override { return hip_.gpu_count(); }

  Device& start(int ordinal) override {
    const std::lock_guard lock(mutex_);
    Device*& device = current_[ordinal];
    if (device == nullptr || !device->alive()) {
      device = devices_.emplace_back(std::make_unique<Device>(make_context(hip_, ordinal))).get();
    }
    return *device;
  }

  void release_devices() override {
    const std::lock_guard lock(mutex_);
    current_.clear();
    devices_.clear();
  }

 private:
  // Any call of HIP's would start it, but the HSA runtime beneath it can be asked.
  bool is_running() {
    if (running_) return true;
    constexpr int kHsaVersion = 0;
    constexpr int kHsaNotInitialised = 0x100b;
    uint16_t version = 0;
    if (hsa_system_get_info_ != nullptr &&
        hsa_system_get_info_(kHsaVersion, &version) == kHsaNotInitialised) {
      return false;
    }
    note_version();
    return true;
  }

  void note_version() {
    const std::lock_guard lock(mutex_);
    if (running_) return;
    int version = 0;
    CONVOY_HIP(hip_, hipRuntimeGetVersion, &version);
    hip_.major = version / 10000000;
    running_ = true;
  }

  Runtime hip_;
  int (*hsa_system_get_info_)(int, void*) = nullptr;
  std::atomic<bool> running_ = false;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Device>> devices_;  // dead ones too, which others still point to
  std::map<int, Device*> current_;
};

}  // namespace

Connection connect(bool load) {
  // A second runtime would not know the program's pointers. Python wheels rename theirs.
  void* library = loaded_library("libamdhip64");
  std::string refusal;
  if (library == nullptr && load) {
    library = load_library(
        {"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"}, refusal);
  }
  if (library == nullptr) return {nullptr, refusal};
  Runtime runtime;
  if (const char* missing = runtime.bind(library)) {
    return Connection::too_old("libamdhip64", missing, "ROCm 5.2");
  }
  return {std::make_unique<HipBackend>(library, runtime), {}};
}

}  // namespace convoy::gpu::hip
