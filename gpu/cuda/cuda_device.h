#pragma once

#include <atomic>

#include "gpu/cuda/driver.h"
#include "gpu/device.h"

namespace convoy::gpu::cuda {

class CudaDevice final : public Device {
 public:
  CudaDevice(const Driver& driver, CUcontext context, int ordinal);
  ~CudaDevice() override;

  bool alive() override;
  std::string name() const override { return driver_.name_of(gpu_); }
  BusId bus() const override { return bus_; }
  void within_context(FunctionRef<void()> action) const override;
  Uuid uuid() const override;
  unsigned processors() const override { return processors_; }

  RegionAttempt allocate(uint64_t bytes) override;
  std::string share(const Region& allocation, IpcHandle& handle) override;
  RegionAttempt open(const IpcHandle& handle, uint64_t bytes) override;
  RegionAttempt pin(void* address, uint64_t bytes) override;

  const Driver& driver() const { return driver_; }
  CUcontext context() const { return context_; }
  ContextScope scope() const { return {driver_, context_}; }
  CUfunction function(Kernel kernel) const { return functions_[static_cast<size_t>(kernel)]; }

 private:
  std::string load_kernels() override;
  std::string load_image(const void* image);
  std::unique_ptr<GpuQueue> make_queue() override;
  std::unique_ptr<Fence> make_fence() override;
  unsigned long long buffer_id(CUdeviceptr address) const;

  const Driver& driver_;
  CUcontext context_;
  CUdevice gpu_ = 0;
  BusId bus_ = kNoBus;
  unsigned processors_ = 1;

  // A reset may leave the context's handle as it was, but takes this small allocation with it.
  // Asking after an address is safe where passing a destroyed context would not be.
  CUdeviceptr canary_ = 0;
  void* pinned_canary_ = nullptr;  // if the GPU had no memory left
  unsigned long long canary_id_ = 0;
  std::atomic<bool> dead_ = false;

  CUmodule module_ = nullptr;
  std::array<CUfunction, kKernels> functions_{};
};

}  // namespace convoy::gpu::cuda
