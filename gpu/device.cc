#include "gpu/device.h"

#include <algorithm>

namespace convoy::gpu {

Region::~Region() {
  if (device_.alive()) device_.attempt(release_, released_);
}

Fence::Fence(Device& device) : device_(device) { device.require(&Context::create_event, event_); }

Fence::~Fence() {
  if (device_.alive()) device_.attempt(&Context::destroy_event, event_);
}

void Fence::record() {
  device_.require(&Context::record, event_, device_.context().default_stream());
}

bool Fence::reached() {
  bool happened = false;
  device_.require(&Context::query, event_, happened);
  return happened;
}

Device::Device(std::unique_ptr<Context> context) : context_(std::move(context)) {
  require(&Context::find_facts, facts_);
  constexpr uint64_t kCanaryBytes = 256;
  canary_is_pinned_ = attempt(&Context::allocate, canary_, kCanaryBytes, Use::plain).code != 0;
  if (canary_is_pinned_) require(&Context::allocate_pinned, canary_, kCanaryBytes);
  context_->buffer_id(canary_, canary_id_);

  fences_.keep_at_most(1024);
  // Two of each large size serve a staged call's input and output.
  for (int log = kSmallestBufferLog; log <= kLargestBufferLog; ++log) {
    buffers_[log].keep_at_most(std::clamp<uint64_t>((8 * kMiB) >> log, 2, 256));
  }
}

Device::~Device() {
  for (Pool<GpuQueue>& pool : queues_) pool.clear();
  fences_.clear();
  for (Pool<HostBuffer>& pool : buffers_) pool.clear();
  if (!alive()) return;
  if (module_ != nullptr) attempt(&Context::unload_module, module_);
  attempt(canary_is_pinned_ ? &Context::free_pinned : &Context::free, canary_);
}

bool Device::alive() {
  if (dead_) return false;
  uint64_t id = 0;
  // A fault does not destroy the context.
  if (!context_->is_sticky(context_->buffer_id(canary_, id)) && id != canary_id_) dead_ = true;
  return !dead_;
}

std::string Device::refusal(const Status& status) const {
  if (status.code == 0) return {};
  if (context_->is_sticky(status)) fail(context_->describe(status));
  return context_->describe(status);
}

RegionAttempt Device::region(const Status& status, void* address, uint64_t bytes,
                             Region::Release release, void* released) {
  if (status.code != 0) return RegionAttempt::refused(refusal(status));
  return {std::make_unique<Region>(*this, address, bytes, release, released), {}};
}

RegionAttempt Device::allocate(uint64_t bytes, Use use) {
  void* address = nullptr;
  const Status status = attempt(&Context::allocate, address, bytes, use);
  return region(status, address, bytes, &Context::free, address);
}

std::string Device::share(void* base, IpcHandle& handle) const {
  return refusal(attempt(&Context::share, base, handle));
}

RegionAttempt Device::open(const IpcHandle& handle, uint64_t bytes) {
  void* address = nullptr;
  const Status status = attempt(&Context::open, handle, address);
  return region(status, address, bytes, &Context::close, address);
}

RegionAttempt Device::pin(void* address, uint64_t bytes) {
  void* mapped = nullptr;
  Status status = attempt(&Context::pin, address, bytes);
  if (status.code == 0) {
    status = attempt(&Context::address_for_kernels, address, mapped);
    if (status.code != 0) attempt(&Context::unpin, address);
  }
  return region(status, mapped, bytes, &Context::unpin, address);
}

std::string Device::load_image(const void* image) {
  Handle module = nullptr;
  std::string trouble = refusal(attempt(&Context::load_module, module, image));
  if (!trouble.empty()) return trouble;
  // All of them now: loading a kernel later could wait for the whole GPU in the middle of a call.
  for (int i = 0; i < kKernels && trouble.empty(); ++i) {
    trouble = refusal(attempt(&Context::find_function, functions_[i], module,
                              traits(static_cast<Kernel>(i)).symbol));
  }
  if (trouble.empty()) {
    module_ = module;
  } else {
    attempt(&Context::unload_module, module);
  }
  return trouble;
}

const std::string& Device::kernel_trouble() {
  std::call_once(kernels_tried_, [this] {
    std::vector<const void*> images;
    within_context([&] { images = context_->images(kernel_trouble_); });
    for (const void* image : images) {
      kernel_trouble_ = load_image(image);
      if (kernel_trouble_.empty()) break;
    }
  });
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

Pool<GpuQueue>::Lease Device::lease_queue(bool urgent) {
  return queues_[urgent ? 1 : 0].lease([&] {
    auto queue = std::make_unique<GpuQueue>(*this);
    queue->create(urgent);
    return queue;
  });
}

Pool<Fence>::Lease Device::lease_fence() {
  return fences_.lease([this] { return std::make_unique<Fence>(*this); });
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

}  // namespace convoy::gpu
