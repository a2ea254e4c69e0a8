#include "gpu/cuda/vendor_runtime.h"

#include <map>
#include <unordered_map>

#include "base/library.h"
#include "gpu/cuda/cuda_context.h"
#include "gpu/cuda/nvml.h"

namespace convoy::gpu::cuda {
namespace {

class CudaVendorRuntime final : public VendorRuntime {
 public:
  explicit CudaVendorRuntime(const Driver& driver) : driver_(driver) {}

  Location locate(const void* address) override {
    std::array attributes = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_CONTEXT,          CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,      CU_POINTER_ATTRIBUTE_BUFFER_ID};
    unsigned type = 0;
    unsigned managed = 0;
    CUcontext context = nullptr;
    int ordinal = 0;
    CUdeviceptr start = 0;
    size_t size = 0;
    unsigned synchronous = 0;
    uint64_t id = 0;
    std::array<void*, 8> answers = {&type,  &managed, &context,     &ordinal,
                                    &start, &size,    &synchronous, &id};
    const CUresult result = driver_.cuPointerGetAttributes(attributes.size(), attributes.data(),
                                                           answers.data(), device_pointer(address));
    // After a fault, a program may well make host calls to report it.
    if (is_sticky(result) && !host_can_read(address))
      driver_.check("cuPointerGetAttributes", result);
    // Other failures mean that the driver is not running, so that it has no memory.
    if (result != CUDA_SUCCESS) return {};
    if (type != CU_MEMORYTYPE_DEVICE && managed == 0) return {nullptr, 0, 0, false, type != 0};

    const std::lock_guard lock(mutex_);
    // Pool and VMM memory belongs to no context.
    Device& device = context == nullptr ? primary(ordinal) : owner_of(id, context, ordinal);
    return {&device,      start, start + size,
            managed != 0, false, synchronous == 0 && some_calls_follow_no_stream()};
  }

  Device* owner_of_stream(Handle stream) override {
    CUcontext context = nullptr;
    if (driver_.cuStreamGetCtx(stream != nullptr ? static_cast<CUstream>(stream) : CU_STREAM_LEGACY,
                               &context) != CUDA_SUCCESS ||
        driver_.cuCtxPushCurrent_v2(context) != CUDA_SUCCESS) {
      return nullptr;
    }
    CUdevice gpu = 0;
    const CUresult result = driver_.cuCtxGetDevice(&gpu);
    driver_.cuCtxPopCurrent_v2(&context);
    for (int ordinal = 0; result == CUDA_SUCCESS && ordinal < gpu_count(); ++ordinal) {
      CUdevice each = 0;
      if (driver_.cuDeviceGet(&each, ordinal) != CUDA_SUCCESS || each != gpu) continue;
      const std::lock_guard lock(mutex_);
      return &device_of(context, ordinal);
    }
    return nullptr;
  }

  Wiring wiring(const std::vector<BusId>& others) override {
    Wiring found{Vendor::cuda};
    std::vector<CUdevice> gpus(gpu_count());
    for (size_t ordinal = 0; ordinal < gpus.size(); ++ordinal) {
      if (driver_.cuDeviceGet(&gpus[ordinal], static_cast<int>(ordinal)) != CUDA_SUCCESS)
        return {Vendor::cuda};
      found.gpus.push_back({driver_.bus_of(gpus[ordinal]), driver_.name_of(gpus[ordinal])});
    }
    for (size_t from = 0; from < gpus.size(); ++from) {
      for (size_t to = 0; to < from; ++to) {
        // PCIe has no native atomics between GPUs.
        int atomics = 0;
        driver_.cuDeviceGetP2PAttribute(&atomics, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED,
                                        gpus[from], gpus[to]);
        if (atomics != 0) found.links.push_back({found.gpus[from].bus, found.gpus[to].bus, 1});
      }
    }
    if (gpus.empty()) return found;
    found.add_gpus(others);
    add_nvlinks(found);
    return found;
  }

  std::string initialise() override {
    const CUresult result = driver_.cuInit(0);
    if (result != CUDA_SUCCESS) return driver_.describe({"cuInit", result});
    return gpu_count() == 0 ? "the driver finds no GPU" : "";
  }

  Device& start(int ordinal) override {
    const std::lock_guard lock(mutex_);
    return primary(ordinal);
  }

  void release_devices() override {
    const std::lock_guard lock(mutex_);
    current_.clear();
    owners_.clear();
    primaries_.clear();
    devices_.clear();
    for (const CUdevice gpu : retained_) driver_.cuDevicePrimaryCtxRelease_v2(gpu);
    retained_.clear();
  }

  bool is_running() override { return gpu_count() > 0; }

  int gpu_count() const override {
    int count = 0;
    return driver_.cuDeviceGetCount(&count) == CUDA_SUCCESS ? count : 0;
  }

 private:
  Device& device_of(CUcontext context, int ordinal) {
    return renew(current_[context], [&] { return make_context(driver_, context, ordinal); });
  }

  // An allocation that has been seen before shows that its context has not been reset since, which
  // saves asking the driver.
  Device& owner_of(uint64_t id, CUcontext context, int ordinal) {
    constexpr size_t kMostOwners = 4096;
    if (const auto known = owners_.find(id); known != owners_.end()) return *known->second;
    Device& device = device_of(context, ordinal);
    if (owners_.size() == kMostOwners) owners_.clear();
    if (id != 0) owners_[id] = &device;
    return device;
  }

  Device& primary(int ordinal) {
    Device*& device = primaries_[ordinal];
    if (device == nullptr || !device->alive()) {
      CUdevice gpu = 0;
      CUcontext context = nullptr;
      driver_.check("cuDeviceGet", driver_.cuDeviceGet(&gpu, ordinal));
      driver_.check("cuDevicePrimaryCtxRetain", driver_.cuDevicePrimaryCtxRetain(&context, gpu));
      retained_.push_back(gpu);
      device = &device_of(context, ordinal);
    }
    return *device;
  }

  const Driver driver_;
  std::map<CUcontext, Device*> current_;
  std::unordered_map<uint64_t, Device*> owners_;  // by buffer id
  std::map<int, Device*> primaries_;
  std::vector<CUdevice> retained_;
};

}  // namespace

Connection connect(bool load) {
  constexpr const char* kLibrary = "libcuda.so.1";
  std::string refusal;
  void* library = load ? load_library({kLibrary}, refusal) : loaded_library("libcuda.so");
  if (library == nullptr) return {nullptr, refusal};
  Driver driver;
  if (const char* missing = driver.bind(library)) {
    return Connection::too_old(kLibrary, missing, "CUDA 11");
  }
  return {std::make_unique<CudaVendorRuntime>(driver), {}};
}

}  // namespace convoy::gpu::cuda
