// What Convoy needs from a GPU, whoever made it. Every call leaves the thread's current device as
// it was. A failure with no way round it throws an Error.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "base/error.h"
#include "base/pool.h"
#include "gpu/context.h"
#include "gpu/gpu_queue.h"
#include "gpu/layout_tables.h"
#include "gpu/memory/managed_ranges.h"

namespace convoy::gpu {

// Memory that kernels can reach until this is destroyed.
class Region {
 public:
  using Release = Status (Context::*)(void*) const;

  Region(Device& device, void* address, uint64_t bytes, Release release, void* released)
      : device_(device), address_(address), bytes_(bytes), release_(release), released_(released) {}
  ~Region();
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;

  char* address() const { return static_cast<char*>(address_); }
  uint64_t bytes() const { return bytes_; }

 private:
  Device& device_;
  void* address_;
  uint64_t bytes_;
  Release release_;
  void* released_;
};

using RegionAttempt = Attempt<std::unique_ptr<Region>>;

// A place in a stream.
class Fence {
 public:
  explicit Fence(Device& device);
  ~Fence();
  Fence(const Fence&) = delete;
  Fence& operator=(const Fence&) = delete;

  void record(Handle stream);
  bool reached();
  // Later work in this other stream waits for it. That may be another GPU's.
  void hold_up(Handle stream) { hold_up(stream, device_); }
  void hold_up(Handle stream, Device& owner);

 private:
  Device& device_;
  Handle event_ = nullptr;
};

// If the queue still has work when this ends, as after a time-out, that work is abandoned.
class QueueLease {
 public:
  QueueLease() = default;
  explicit QueueLease(Pool<GpuQueue>::Lease queue) : queue_(std::move(queue)) {}
  QueueLease(QueueLease&&) = default;
  QueueLease& operator=(QueueLease&& other) noexcept;
  ~QueueLease();

  explicit operator bool() const { return queue_ != nullptr; }
  GpuQueue& operator*() const { return *queue_; }
  GpuQueue* operator->() const { return queue_.get(); }

  // Ends it, and leaves the work for the caller to wait for or abandon. The work must not be behind
  // the default stream, since it holds up the queue's next user.
  Pool<Fence>::Lease hand_over();

 private:
  Pool<GpuQueue>::Lease queue_;
};

// One context on one GPU, from its creation until the program resets or destroys it.
class Device {
 public:
  explicit Device(std::unique_ptr<Context> context);
  ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  // Once this is false, the device's queues and regions may only be destroyed.
  bool alive();
  Vendor vendor() const { return facts_.vendor; }
  const std::string& name() const { return facts_.name; }
  const Uuid& uuid() const { return facts_.uuid; }
  BusId bus() const { return facts_.bus; }
  const Context::Facts& facts() const { return facts_; }
  // For another library, which takes the device that is current.
  void within_context(FunctionRef<void()> action) const { context_->within(action); }

  RegionAttempt allocate(uint64_t bytes, Use use = Use::plain);
  // Lets other processes open the allocation that starts here. Returns why not, or nothing.
  std::string share(void* base, IpcHandle& handle) const;
  RegionAttempt open(const IpcHandle& handle, uint64_t bytes);
  // Likewise, for what another GPU of the same vendor has allocated in this process.
  RegionAttempt reach(const Device& owner, void* address, uint64_t bytes);
  // Takes whole pages of host memory. Kernels may see them at another address.
  RegionAttempt pin(void* address, uint64_t bytes);

  // Loads the kernels on first use. Returns why they cannot run, or nothing.
  const std::string& kernel_trouble();
  bool can_run(Kernel kernel) {
    return kernel_trouble().empty() && (facts_.has_fp64 || !traits(kernel).needs_fp64);
  }
  Handle function(Entry entry) const { return functions_[static_cast<size_t>(entry)]; }
  void launch(const Launch& launch, Handle stream) const;
  // Within Context::as_current.
  void launch_while_current(const Launch& launch, Handle stream) const;
  void copy(void* to, const void* from, uint64_t bytes, Handle stream) const;
  // Of those, on all devices of the process.
  static uint64_t launches_and_copies();
  uint32_t ticks_in(uint32_t nanoseconds) const {
    return uint64_t{nanoseconds} * facts_.ticks_per_microsecond / 1000;
  }
  bool has_faulted(Waiter& waiter);

  // The GPU prefers the work of an `urgent` queue to the program's.
  QueueLease lease_queue(bool urgent = false);
  // At the end of what the stream has been given so far.
  Pool<Fence>::Lease lease_fence(Handle stream);
  LayoutTables& tables() { return tables_; }
  ManagedRanges& managed_ranges() { return managed_ranges_; }

  // A GPU cannot be made to drop work. So what comes before the fence may yet run, however late.
  void abandon(Pool<Fence>::Lease end, Pool<GpuQueue>::Lease queue = {});
  bool has_abandoned_work();
  // For memory that such work may touch.
  void keep_for_abandoned_work(std::shared_ptr<void> memory);

  // Frees what is kept for later calls. For a device that is no longer alive.
  void drop_idle_resources();

  // One call of the driver.
  const Context& context() const { return *context_; }
  template <class Call, class... Arguments>
  Status attempt(Call call, Arguments&&... arguments) const {
    Status status;
    context_->within([&] { status = std::invoke(call, *context_, arguments...); });
    return status;
  }
  template <class... Arguments>
  void require(Arguments&&... arguments) const {
    require_success(attempt(arguments...));
  }
  void require_success(const Status& status) const {
    if (status.code != 0) fail(context_->describe(status));
  }
  // Returns why the call was refused, or nothing. Throws if the GPU has faulted.
  std::string refusal(const Status& status) const;

 private:
  RegionAttempt region(const Status& status, void* address, uint64_t bytes, Region::Release release,
                       void* released);
  std::string load_image(const Image& image);

  const std::unique_ptr<Context> context_;
  Context::Facts facts_{};

  // A reset may leave the context's handle as it was, but takes this small allocation with it.
  // Asking after an address is safe where passing a destroyed context would not be.
  void* canary_ = nullptr;
  bool canary_is_pinned_ = false;  // since the GPU had no memory left
  uint64_t canary_id_ = 0;
  std::atomic<bool> dead_ = false;

  std::once_flag kernels_tried_;
  std::string kernel_trouble_;
  Handle module_ = nullptr;
  std::array<Handle, kEntrySymbols.size()> functions_{};

  std::array<Pool<GpuQueue>, 2> queues_;  // the urgent ones last
  Pool<Fence> fences_;
  LayoutTables tables_{*this};
  ManagedRanges managed_ranges_;

  std::atomic<bool> any_abandoned_ = false;
  std::mutex abandoning_;
  std::vector<std::pair<Pool<Fence>::Lease, Pool<GpuQueue>::Lease>> abandoned_;
  std::vector<std::shared_ptr<void>> kept_for_abandoned_;
};

}  // namespace convoy::gpu
