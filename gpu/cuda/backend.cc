#include "gpu/cuda/backend.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <map>

#include "base/log.h"
#include "gpu/cuda/cuda_device.h"
#include "gpu/cuda/nvml.h"

namespace convoy::gpu::cuda {
namespace {

constexpr const char* kLibrary = "libcuda.so.1";

// Lets the kernel try the address, which cannot crash.
bool host_can_read(const void* address) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return false;
  const bool readable = write(ends[1], address, 1) == 1;
  for (const int end : ends) close(end);
  return readable;
}

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(const Driver& driver) : driver_(driver) {}

  Location locate(const void* address) override {
    std::array attributes = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_CONTEXT,          CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    unsigned type = 0;
    unsigned managed = 0;
    CUcontext context = nullptr;
    int ordinal = 0;
    CUdeviceptr start = 0;
    size_t size = 0;
    std::array<void*, 6> answers = {&type, &managed, &context, &ordinal, &start, &size};
    const CUresult result = driver_.cuPointerGetAttributes(attributes.size(), attributes.data(),
                                                           answers.data(), device_pointer(address));
    // After a fault, a program may well make host calls to report it.
    if (is_sticky(result) && !host_can_read(address))
      driver_.check("cuPointerGetAttributes", result);
    // Other failures mean that the driver is not running, so that it has no memory.
    if (result != CUDA_SUCCESS || (type != CU_MEMORYTYPE_DEVICE && managed == 0)) return {};

    const std::lock_guard lock(mutex_);
    // Pool and VMM memory belongs to no context.
    CudaDevice& device = context == nullptr ? primary(ordinal) : device_of(context, ordinal);
    return {&device, start, start + size, managed != 0};
  }

  Wiring wiring(const std::vector<BusId>& others) override {
    Wiring found;
    std::vector<CUdevice> gpus(gpu_count());
    for (size_t ordinal = 0; ordinal < gpus.size(); ++ordinal) {
      if (driver_.cuDeviceGet(&gpus[ordinal], static_cast<int>(ordinal)) != CUDA_SUCCESS) return {};
      found.gpus.push_back({driver_.bus_of(gpus[ordinal]), driver_.name_of(gpus[ordinal])});
    }
    for (size_t from = 0; from < gpus.size(); ++from) {
      for (size_t to = 0; to < from; ++to) {
        // PCIe has no native atomics between GPUs.
        int atomics = 0;
        driver_.cuDeviceGetP2PAttribute(&atomics, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED,
                                        gpus[from], gpus[to]);
        if (atomics != 0) found.nvlinks.push_back({found.gpus[from].bus, found.gpus[to].bus, 1});
      }
    }
    if (gpus.empty()) return found;
    for (const BusId bus : others) {
      const auto same = [&](const Wiring::Gpu& gpu) { return gpu.bus == bus; };
      if (std::none_of(found.gpus.begin(), found.gpus.end(), same)) found.gpus.push_back({bus, {}});
    }
    add_nvlinks(found);
    return found;
  }

  std::string initialise() override {
    const std::string refusal = driver_.refusal("cuInit", driver_.cuInit(0));
    return refusal.empty() && gpu_count() == 0 ? "the driver finds no GPU" : refusal;
  }

  Device& start(int choice) override {
    const std::lock_guard lock(mutex_);
    return primary(choice % gpu_count());
  }

  void release_devices() override {
    const std::lock_guard lock(mutex_);
    current_.clear();
    primaries_.clear();
    devices_.clear();
    for (const CUdevice gpu : retained_) driver_.cuDevicePrimaryCtxRelease_v2(gpu);
    retained_.clear();
  }

 private:
  int gpu_count() const {
    int count = 0;
    return driver_.cuDeviceGetCount(&count) == CUDA_SUCCESS ? count : 0;
  }

  CudaDevice& device_of(CUcontext context, int ordinal) {
    CudaDevice*& device = current_[context];
    if (device == nullptr || !device->alive()) {
      device = devices_.emplace_back(std::make_unique<CudaDevice>(driver_, context, ordinal)).get();
    }
    return *device;
  }

  CudaDevice& primary(int ordinal) {
    CudaDevice*& device = primaries_[ordinal];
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
  std::mutex mutex_;
  std::vector<std::unique_ptr<CudaDevice>> devices_;  // dead ones too, which others still point to
  std::map<CUcontext, CudaDevice*> current_;
  std::map<int, CudaDevice*> primaries_;
  std::vector<CUdevice> retained_;
};

}  // namespace

bool driver_is_loaded() {
  const bool loaded = dlopen(kLibrary, RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  dlerror();
  return loaded;
}

Attempt<std::unique_ptr<Backend>> connect(bool load) {
  void* library = dlopen(kLibrary, RTLD_LAZY | (load ? 0 : RTLD_NOLOAD));
  Driver driver;
  const char* missing = library == nullptr ? nullptr : driver.bind(library);
  const char* complaint = dlerror();  // else the program would find it
  if (library == nullptr) return {nullptr, complaint == nullptr ? "no libcuda.so.1" : complaint};
  if (missing != nullptr) {
    std::string refusal =
        text("libcuda.so.1 lacks ", missing,
             ", so GPU buffers go to MPI unchanged; Convoy needs CUDA 11 or later");
    say_once(refusal);
    return {nullptr, std::move(refusal)};
  }
  return {std::make_unique<CudaBackend>(driver), {}};
}

}  // namespace convoy::gpu::cuda
