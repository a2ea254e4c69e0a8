#pragma once

#include "gpu/cuda/cuda_device.h"

namespace convoy::gpu::cuda {

class CudaQueue final : public GpuQueue {
 public:
  explicit CudaQueue(CudaDevice& device);
  ~CudaQueue() override;
  // Apart from the constructor, so that the destructor clears up after a failure.
  void create();

  Ticket mark() override;
  bool reached(Ticket ticket) override;
  void follow_default_stream() override;
  void copy(void* to, const void* from, uint64_t bytes) override;

 private:
  void launch(Kernel kernel, void* batch, unsigned items, unsigned blocks) override;
  CUevent event_of(Ticket ticket) const { return events_[1 + ticket % (events_.size() - 1)]; }

  CudaDevice& device_;
  const Driver& driver_;
  CUstream stream_ = nullptr;
  // The first is for the default stream, and the rest are a ring for marks. A mark whose event has
  // been used again is merely seen to be reached a little later.
  std::array<CUevent, 9> events_{};
  Ticket marked_ = kAlreadyDone;
  Ticket reached_ = kAlreadyDone;
};

}  // namespace convoy::gpu::cuda
