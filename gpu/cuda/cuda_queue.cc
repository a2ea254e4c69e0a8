#include "gpu/cuda/cuda_queue.h"

namespace convoy::gpu::cuda {

CudaQueue::CudaQueue(CudaDevice& device)
    : GpuQueue(device), device_(device), driver_(device.driver()) {}

void CudaQueue::create() {
  const ContextScope scope = device_.scope();
  driver_.check("cuStreamCreate", driver_.cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING));
  for (CUevent& event : events_) {
    driver_.check("cuEventCreate", driver_.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  }
}

CudaQueue::~CudaQueue() {
  if (!device_.alive()) return;
  const ContextScope scope = device_.scope();
  for (CUevent event : events_) {
    if (event != nullptr) driver_.cuEventDestroy_v2(event);
  }
  if (stream_ != nullptr) driver_.cuStreamDestroy_v2(stream_);
}

Ticket CudaQueue::mark() {
  const ContextScope scope = device_.scope();
  driver_.check("cuEventRecord", driver_.cuEventRecord(event_of(marked_ + 1), stream_));
  return ++marked_;
}

bool CudaQueue::reached(Ticket ticket) {
  if (ticket <= reached_) return true;
  const ContextScope scope = device_.scope();
  if (!driver_.has_happened(event_of(ticket))) return false;
  reached_ = ticket;
  return true;
}

void CudaQueue::follow_default_stream() {
  const ContextScope scope = device_.scope();
  driver_.check("cuEventRecord", driver_.cuEventRecord(events_[0], CU_STREAM_LEGACY));
  driver_.check("cuStreamWaitEvent", driver_.cuStreamWaitEvent(stream_, events_[0], 0));
}

void CudaQueue::copy(void* to, const void* from, uint64_t bytes) {
  const ContextScope scope = device_.scope();
  driver_.check("cuMemcpyAsync",
                driver_.cuMemcpyAsync(device_pointer(to), device_pointer(from), bytes, stream_));
}

void CudaQueue::launch(Kernel kernel, void* batch, unsigned items, unsigned blocks) {
  const ContextScope scope = device_.scope();
  driver_.check("cuLaunchKernel",
                driver_.cuLaunchKernel(device_.function(kernel), items, blocks, 1, kThreadsPerBlock,
                                       1, 1, 0, stream_, &batch, nullptr));
}

}  // namespace convoy::gpu::cuda
