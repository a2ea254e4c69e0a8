#include "gpu/hip/vendor_runtime.h"

#include <map>

#include "base/library.h"
#include "gpu/hip/hip_context.h"
#include "gpu/hip/hsa.h"
#include "gpu/hip/smi.h"

namespace convoy::gpu::hip {
namespace {

// A second runtime would not know the program's pointers. Python wheels rename theirs.
void* loaded_hip() { return loaded_library("libamdhip64"); }

void* load_hip(const std::string& folder, std::string& refusal) {
  const auto in_folder = [&](const char* version) { return folder + "libamdhip64.so" + version; };
  return load_library({in_folder("").c_str(), in_folder(".7").c_str(), in_folder(".6").c_str(),
                       in_folder(".5").c_str()},
                      refusal);
}

// A program that offloads by OpenMP has only the HSA runtime. HIP is then loaded for the first
// buffer that is on a GPU.
class HipVendorRuntime final : public VendorRuntime {
 public:
  explicit HipVendorRuntime(void* library) : hsa_(library) {}

  // Returns the name of an entry point that the library lacks, or null.
  const char* bind(void* library) {
    Runtime runtime;
    const char* missing = runtime.bind(library);
    const std::lock_guard lock(mutex_);
    if (missing != nullptr || bound_) return missing;
    hip_ = runtime;
    bound_ = true;
    return nullptr;
  }

  void notice_new_libraries() override {
    if (void* library = bound_ ? nullptr : loaded_hip()) bind(library);
  }

  // HSA first: asked about memory that it has not allocated, HIP names the wrong GPU and a range
  // that covers everything, and may later hang at exit.
  Location locate(const void* address) override {
    if (address == nullptr || (!running_ && !hsa_.is_running())) return {};
    const HsaPointerInfo info = hsa_.describe(address);
    const BusId bus = info.type == HsaPointerInfo::kAllocated ? hsa_.bus_of(info.owner) : kNoBus;
    if (bus != kNoBus) require_hip();
    if (info.type == HsaPointerInfo::kLocked || !is_running()) {
      return {nullptr, 0, 0, false, info.type != 0};
    }
    // Partitions of one GPU share its bus id, and only HIP can tell them apart.
    if (bus != kNoBus && std::count(buses_.begin(), buses_.end(), bus) == 1) {
      const auto ordinal = std::find(buses_.begin(), buses_.end(), bus) - buses_.begin();
      return {&start(static_cast<int>(ordinal)), info.base, info.base + info.bytes};
    }
    const Location location = ask_hip(address);
    if (bus != kNoBus && location.device == nullptr) {
      fail(
          "a buffer is on a GPU that HIP does not show, or shows several times. Choose the GPUs"
          " with ROCR_VISIBLE_DEVICES alone.");
    }
    return location;
  }

  Device* owner_of_stream(Handle stream) override {
    if (!is_running()) return nullptr;
    int ordinal = -1;
    if (reinterpret_cast<uintptr_t>(stream) <= kLastSpecialStream) {
      CONVOY_HIP(hip_, hipGetDevice, &ordinal);
    } else {
      ordinal = hip_.hipGetStreamDeviceId(stream);
    }
    return ordinal < 0 ? nullptr : &start(ordinal);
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
    require_hip();
    meet_runtime();
    return hip_.gpu_count() == 0 ? "the HIP runtime finds no GPU" : "";
  }

  int gpu_count() const override { return bound_ ? hip_.gpu_count() : 0; }

  Device& start(int ordinal) override {
    const std::lock_guard lock(mutex_);
    return renew(current_[ordinal], [&] { return make_context(hip_, ordinal); });
  }

  void release_devices() override {
    const std::lock_guard lock(mutex_);
    current_.clear();
    devices_.clear();
  }

 private:
  void require_hip() {
    if (bound_) return;
    std::string refusal;
    void* library = load_hip(hsa_.folder(), refusal);
    if (library == nullptr) library = load_hip("", refusal);
    if (const char* missing = library == nullptr ? nullptr : bind(library)) {
      refusal = text("it lacks ", missing);
    }
    if (!bound_) {
      fail("Convoy needs libamdhip64 to reach an AMD GPU (", refusal,
           "). Put ROCm's lib folder on LD_LIBRARY_PATH.");
    }
  }

  Location ask_hip(const void* address) {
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
    if (bytes == kUnknownRange) return {};
    const auto begin = reinterpret_cast<uintptr_t>(base);
    return {&start(found.device), begin, begin + bytes, found.managed != 0};
  }

  // Whether HIP may be called, as any call would start it.
  bool is_running() override {
    if (!running_ && bound_ && hsa_.is_running()) meet_runtime();
    return running_;
  }

  void meet_runtime() {
    const std::lock_guard lock(mutex_);
    if (running_) return;
    int version = 0;
    CONVOY_HIP(hip_, hipRuntimeGetVersion, &version);
    hip_.major = version / 10000000;
    hip_.minor = version / 100000 % 100;
    for (int gpu = 0; gpu < hip_.gpu_count(); ++gpu) buses_.push_back(hip_.bus_of(gpu));
    running_ = true;
  }

  const Hsa hsa_;
  Runtime hip_;
  std::atomic<bool> bound_ = false;
  std::atomic<bool> running_ = false;
  std::vector<BusId> buses_;  // by ordinal
  std::map<int, Device*> current_;
};

}  // namespace

Connection connect(bool load) {
  std::string refusal;
  void* hip = loaded_hip();
  if (hip == nullptr && load) hip = load_hip("", refusal);
  // A library's handle also finds the symbols of those that it needs.
  void* hsa = hip != nullptr || load ? hip : loaded_library("libhsa-runtime64");
  if (hsa == nullptr) return {nullptr, refusal};
  auto vendor_runtime = std::make_unique<HipVendorRuntime>(hsa);
  if (const char* missing = hip == nullptr ? nullptr : vendor_runtime->bind(hip)) {
    return Connection::too_old("libamdhip64", missing, "ROCm 5.2");
  }
  return {std::move(vendor_runtime), {}};
}

}  // namespace convoy::gpu::hip
