#include "gpu/cuda/cuda_device.h"

#include <cstring>

#include "gpu/cuda/cuda_queue.h"
#include "gpu/cuda/images.h"

namespace convoy::gpu::cuda {
namespace {

template <class Release>
class CudaRegion final : public Region {
 public:
  CudaRegion(CudaDevice& device, CUdeviceptr address, uint64_t bytes, Release release)
      : Region(reinterpret_cast<char*>(address), bytes), device_(device), release_(release) {}
  ~CudaRegion() override {
    if (!device_.alive()) return;
    const ContextScope scope = device_.scope();
    release_();
  }

 private:
  CudaDevice& device_;
  Release release_;
};

template <class Release>
RegionAttempt region(CudaDevice& device, CUdeviceptr address, uint64_t bytes, std::string refusal,
                     Release release) {
  if (!refusal.empty()) return RegionAttempt::refused(std::move(refusal));
  return {std::make_unique<CudaRegion<Release>>(device, address, bytes, release), {}};
}

class CudaFence final : public Fence {
 public:
  explicit CudaFence(CudaDevice& device) : device_(device), driver_(device.driver()) {
    const ContextScope scope = device_.scope();
    driver_.check("cuEventCreate", driver_.cuEventCreate(&event_, CU_EVENT_DISABLE_TIMING));
  }
  ~CudaFence() override {
    if (!device_.alive()) return;
    const ContextScope scope = device_.scope();
    driver_.cuEventDestroy_v2(event_);
  }

  void record() override {
    const ContextScope scope = device_.scope();
    driver_.check("cuEventRecord", driver_.cuEventRecord(event_, CU_STREAM_LEGACY));
  }
  bool reached() override {
    const ContextScope scope = device_.scope();
    return driver_.has_happened(event_);
  }

 private:
  CudaDevice& device_;
  const Driver& driver_;
  CUevent event_ = nullptr;
};

}  // namespace

CudaDevice::CudaDevice(const Driver& driver, CUcontext context, int ordinal)
    : driver_(driver), context_(context) {
  const ContextScope current = scope();
  driver.check("cuDeviceGet", driver.cuDeviceGet(&gpu_, ordinal));
  int count = 0;
  driver.check("cuDeviceGetAttribute",
               driver.cuDeviceGetAttribute(&count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, gpu_));
  processors_ = static_cast<unsigned>(count);
  bus_ = driver.bus_of(gpu_);

  constexpr size_t kCanaryBytes = 256;
  if (driver.cuMemAlloc_v2(&canary_, kCanaryBytes) != CUDA_SUCCESS) {
    driver.check("cuMemHostAlloc", driver.cuMemHostAlloc(&pinned_canary_, kCanaryBytes, 0));
    canary_ = device_pointer(pinned_canary_);
  }
  canary_id_ = buffer_id(canary_);
}

CudaDevice::~CudaDevice() {
  empty_pools();
  if (!alive()) return;
  const ContextScope current = scope();
  if (module_ != nullptr) driver_.cuModuleUnload(module_);
  if (pinned_canary_ != nullptr) {
    driver_.cuMemFreeHost(pinned_canary_);
  } else {
    driver_.cuMemFree_v2(canary_);
  }
}

unsigned long long CudaDevice::buffer_id(CUdeviceptr address) const {
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_BUFFER_ID;
  unsigned long long id = 0;
  void* answer = &id;
  const CUresult result = driver_.cuPointerGetAttributes(1, &attribute, &answer, address);
  // A fault does not destroy the context.
  return result == CUDA_SUCCESS ? id : is_sticky(result) ? canary_id_ : 0;
}

bool CudaDevice::alive() {
  if (!dead_ && buffer_id(canary_) != canary_id_) dead_ = true;
  return !dead_;
}

void CudaDevice::within_context(FunctionRef<void()> action) const {
  const ContextScope current = scope();
  action();
}

Uuid CudaDevice::uuid() const {
  CUuuid answer{};
  driver_.check("cuDeviceGetUuid", driver_.get_uuid(&answer, gpu_));
  Uuid uuid;
  std::memcpy(uuid.data(), answer.bytes, uuid.size());
  return uuid;
}

RegionAttempt CudaDevice::allocate(uint64_t bytes) {
  const ContextScope current = scope();
  CUdeviceptr address = 0;
  std::string refusal = driver_.refusal("cuMemAlloc", driver_.cuMemAlloc_v2(&address, bytes));
  return region(*this, address, bytes, std::move(refusal),
                [this, address] { driver_.cuMemFree_v2(address); });
}

std::string CudaDevice::share(const Region& allocation, IpcHandle& handle) {
  static_assert(sizeof(CUipcMemHandle) == sizeof(IpcHandle));
  const ContextScope current = scope();
  CUipcMemHandle made{};
  const CUresult result = driver_.cuIpcGetMemHandle(&made, device_pointer(allocation.address()));
  std::memcpy(handle.data(), &made, sizeof made);
  return driver_.refusal("cuIpcGetMemHandle", result);
}

RegionAttempt CudaDevice::open(const IpcHandle& handle, uint64_t bytes) {
  const ContextScope current = scope();
  CUipcMemHandle given;
  std::memcpy(&given, handle.data(), sizeof given);
  CUdeviceptr address = 0;
  std::string refusal = driver_.refusal(
      "cuIpcOpenMemHandle",
      driver_.cuIpcOpenMemHandle_v2(&address, given, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  return region(*this, address, bytes, std::move(refusal),
                [this, address] { driver_.cuIpcCloseMemHandle(address); });
}

RegionAttempt CudaDevice::pin(void* address, uint64_t bytes) {
  const ContextScope current = scope();
  std::string refusal = driver_.refusal(
      "cuMemHostRegister",
      driver_.cuMemHostRegister_v2(address, bytes,
                                   CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP));
  CUdeviceptr mapped = 0;
  if (refusal.empty()) {
    const CUresult result = driver_.cuMemHostGetDevicePointer_v2(&mapped, address, 0);
    if (result != CUDA_SUCCESS) driver_.cuMemHostUnregister(address);
    refusal = driver_.refusal("cuMemHostGetDevicePointer", result);
  }
  return region(*this, mapped, bytes, std::move(refusal),
                [this, address] { driver_.cuMemHostUnregister(address); });
}

std::string CudaDevice::load_image(const void* image) {
  CUmodule module = nullptr;
  std::string trouble =
      driver_.refusal("cuModuleLoadData", driver_.cuModuleLoadData(&module, image));
  if (!trouble.empty()) return trouble;
  // All of them now: loading a kernel later could wait for the whole GPU in the middle of a call.
  for (int i = 0; i < kKernels && trouble.empty(); ++i) {
    trouble = driver_.refusal(
        "cuModuleGetFunction",
        driver_.cuModuleGetFunction(&functions_[i], module, traits(static_cast<Kernel>(i)).symbol));
  }
  if (trouble.empty()) {
    module_ = module;
  } else {
    driver_.cuModuleUnload(module);
  }
  return trouble;
}

std::string CudaDevice::load_kernels() {
  const ContextScope current = scope();
  std::string trouble;
  for (const void* image : kernel_images()) {
    trouble = load_image(image);
    if (trouble.empty()) break;
  }
  return trouble;
}

std::unique_ptr<GpuQueue> CudaDevice::make_queue() {
  auto queue = std::make_unique<CudaQueue>(*this);
  queue->create();
  return queue;
}

std::unique_ptr<Fence> CudaDevice::make_fence() { return std::make_unique<CudaFence>(*this); }

}  // namespace convoy::gpu::cuda
