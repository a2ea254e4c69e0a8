#include "gpu/device.h"

#include <utility>

#include "gpu/host_buffer.h"

namespace convoy::gpu {
namespace {

std::atomic<uint64_t> submissions = 0;

}  // namespace

Region::~Region() {
  if (release_ != nullptr && device_.alive()) device_.attempt(release_, released_);
}

Fence::Fence(Device& device) : device_(device) { device.require(&Context::create_event, event_); }

Fence::~Fence() {
  if (device_.alive()) device_.attempt(&Context::destroy_event, event_);
}

void Fence::record(Handle stream) { device_.require(&Context::record, event_, stream); }

void Fence::hold_up(Handle stream, Device& owner) {
  if (owner.vendor() != device_.vendor())
    fail("a buffer on a ", name(owner.vendor()), " GPU cannot follow a ", name(device_.vendor()),
         " stream");
  owner.require(&Context::wait, stream, event_);
}

bool Fence::reached() {
  bool happened = false;
  device_.require(&Context::query, event_, happened);
  return happened;
}

QueueLease& QueueLease::operator=(QueueLease&& other) noexcept {
  const QueueLease old(std::exchange(queue_, std::move(other.queue_)));
  return *this;
}

QueueLease::~QueueLease() {
  if (!queue_ || !queue_->is_busy()) return;
  Device& device = queue_->device();
  queue_->disown_work();
  try {
    if (!device.alive()) return;
    Pool<Fence>::Lease end = device.lease_fence(queue_->stream());
    device.abandon(std::move(end), std::move(queue_));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a failed GPU runs no more
  }
}

Pool<Fence>::Lease QueueLease::hand_over() {
  Pool<Fence>::Lease end = queue_->device().lease_fence(queue_->stream());
  queue_->disown_work();
  queue_.reset();
  return end;
}

Device::Device(std::unique_ptr<Context> context) : context_(std::move(context)) {
  require(&Context::find_facts, facts_);
  constexpr uint64_t kCanaryBytes = 256;
  canary_is_pinned_ = attempt(&Context::allocate, canary_, kCanaryBytes, Use::plain).code != 0;
  if (canary_is_pinned_) require(&Context::allocate_pinned, canary_, kCanaryBytes);
  context_->buffer_id(canary_, canary_id_);
}

void Device::drop_idle_resources() {
  {
    const std::lock_guard lock(abandoning_);
    abandoned_.clear();
    kept_for_abandoned_.clear();
    any_abandoned_ = false;
  }
  tables_.clear();
  for (Pool<GpuQueue>& pool : queues_) pool.clear();
  fences_.clear();
  drop_host_buffers_of(*this);
}

Device::~Device() {
  drop_idle_resources();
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

RegionAttempt Device::reach(const Device& owner, void* address, uint64_t bytes) {
  std::optional<Status> status;
  within_context([&] { status = context_->enable_peer_access(*owner.context_); });
  if (!status) return RegionAttempt::refused("Convoy cannot enable peer access on such a GPU");
  return region(*status, address, bytes, nullptr, nullptr);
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

std::string Device::load_image(const Image& image) {
  Handle module = nullptr;
  std::string trouble = refusal(attempt(&Context::load_module, module, image));
  if (!trouble.empty()) return trouble;
  // All of them now: loading a kernel later could wait for the whole GPU in the middle of a call.
  const size_t count =
      facts_.kernels_may_wait ? functions_.size() : static_cast<size_t>(Entry::run);
  for (size_t i = 0; i < count && trouble.empty(); ++i) {
    trouble = refusal(attempt(&Context::find_function, functions_[i], module, kEntrySymbols[i]));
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
    std::vector<Image> images;
    within_context([&] { images = context_->images(kernel_trouble_); });
    for (const Image& image : images) {
      kernel_trouble_ = load_image(image);
      if (kernel_trouble_.empty()) break;
    }
  });
  return kernel_trouble_;
}

uint64_t Device::launches_and_copies() { return submissions.load(std::memory_order_relaxed); }

void Device::copy(void* to, const void* from, uint64_t bytes, Handle stream) const {
  submissions.fetch_add(1, std::memory_order_relaxed);
  require(&Context::copy, to, from, bytes, stream);
}

void Device::launch(const Launch& launch, Handle stream) const {
  context_->as_current([&] { launch_while_current(launch, stream); });
}

void Device::launch_while_current(const Launch& launch, Handle stream) const {
  submissions.fetch_add(1, std::memory_order_relaxed);
  require_success(context_->launch(launch, stream));
}

bool Device::has_faulted(Waiter& waiter) {
  try {
    if (alive()) lease_queue()->drain(waiter);
    return false;
  } catch (const Error&) {
    return true;
  }
}

QueueLease Device::lease_queue(bool urgent) {
  return QueueLease(queues_[urgent ? 1 : 0].lease([&] {
    auto queue = std::make_unique<GpuQueue>(*this);
    queue->create(urgent);
    return queue;
  }));
}

Pool<Fence>::Lease Device::lease_fence(Handle stream) {
  Pool<Fence>::Lease fence = fences_.lease([this] { return std::make_unique<Fence>(*this); });
  fence->record(stream);
  return fence;
}

void Device::abandon(Pool<Fence>::Lease end, Pool<GpuQueue>::Lease queue) {
  const std::lock_guard lock(abandoning_);
  abandoned_.emplace_back(std::move(end), std::move(queue));
  any_abandoned_ = true;
}

bool Device::has_abandoned_work() {
  if (!any_abandoned_) return false;
  const std::lock_guard lock(abandoning_);
  try {
    while (!abandoned_.empty() && (!alive() || abandoned_.back().first->reached())) {
      abandoned_.pop_back();
    }
  } catch (const Error&) {
    abandoned_.clear();  // a failed GPU runs no more
  }
  if (abandoned_.empty()) kept_for_abandoned_.clear();
  return any_abandoned_ = !abandoned_.empty();
}

void Device::keep_for_abandoned_work(std::shared_ptr<void> memory) {
  const std::lock_guard lock(abandoning_);
  kept_for_abandoned_.push_back(std::move(memory));
}

}  // namespace convoy::gpu
