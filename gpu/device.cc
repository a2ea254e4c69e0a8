#include "gpu/device.h"

namespace convoy::gpu {

Device::Device() {
  fences_.keep_at_most(1024);
  // Two of each large size serve a staged call's input and output.
  for (int log = kSmallestBufferLog; log <= kLargestBufferLog; ++log) {
    buffers_[log].keep_at_most(std::clamp<uint64_t>((8 * kMiB) >> log, 2, 256));
  }
}

const std::string& Device::kernel_trouble() {
  std::call_once(kernels_tried_, [this] { kernel_trouble_ = load_kernels(); });
  return kernel_trouble_;
}

bool Device::has_faulted() {
  try {
    if (alive()) lease_queue()->drain();
    return false;
  } catch (const Error&) {
    return true;
  }
}

Pool<GpuQueue>::Lease Device::lease_queue() {
  return queues_.lease([this] { return make_queue(); });
}

Pool<Fence>::Lease Device::lease_fence() {
  return fences_.lease([this] { return make_fence(); });
}

Pool<HostBuffer>::Lease Device::lease_host_buffer(uint64_t bytes) {
  for (int log = kSmallestBufferLog; log <= kLargestBufferLog; ++log) {
    const uint64_t size = uint64_t{1} << log;
    if (size < bytes) continue;
    return buffers_[log].lease([&] {
      auto buffer = std::make_unique<HostBuffer>(size);
      buffer->pinned = pin(buffer->memory.address(), size).value;
      return buffer;
    });
  }
  // Pinning this much for one call costs more than it saves.
  return Pool<HostBuffer>::Lease(new HostBuffer(bytes));
}

void Device::empty_pools() {
  queues_.clear();
  fences_.clear();
  for (Pool<HostBuffer>& pool : buffers_) pool.clear();
}

}  // namespace convoy::gpu
