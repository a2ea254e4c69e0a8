// What Convoy needs from a GPU, whoever made it. Every call leaves the thread's current device as
// it was. A failure with no way round it throws an Error.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <string>

#include "base/error.h"
#include "base/function_ref.h"
#include "base/mapping.h"
#include "base/pool.h"
#include "gpu/gpu_queue.h"
#include "gpu/wiring.h"

namespace convoy::gpu {

// Memory that kernels can reach until this is destroyed.
class Region {
 public:
  Region(char* address, uint64_t bytes) : address_(address), bytes_(bytes) {}
  virtual ~Region() = default;
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;

  char* address() const { return address_; }
  uint64_t bytes() const { return bytes_; }

 private:
  char* address_;
  uint64_t bytes_;
};
using RegionAttempt = Attempt<std::unique_ptr<Region>>;

using IpcHandle = std::array<char, 64>;
using Uuid = std::array<unsigned char, 16>;

struct HostBuffer {
  explicit HostBuffer(uint64_t bytes) : memory(bytes) {}

  Mapping memory;
  std::unique_ptr<Region> pinned;  // null if the memory is pageable
};

// A place in the program's default stream.
class Fence {
 public:
  virtual ~Fence() = default;

  virtual void record() = 0;
  virtual bool reached() = 0;
};

// One context on one GPU, from its creation until the program resets or destroys it.
class Device {
 public:
  Device();
  virtual ~Device() = default;

  // Once this is false, the device's queues and regions may only be destroyed.
  virtual bool alive() = 0;
  virtual std::string name() const = 0;
  virtual Uuid uuid() const = 0;
  virtual BusId bus() const = 0;
  virtual unsigned processors() const = 0;
  // For another library, which takes the device that is current.
  virtual void within_context(FunctionRef<void()> action) const = 0;

  virtual RegionAttempt allocate(uint64_t bytes) = 0;
  // Lets other processes open an allocation. Returns why not, or nothing.
  virtual std::string share(const Region& allocation, IpcHandle& handle) = 0;
  virtual RegionAttempt open(const IpcHandle& handle, uint64_t bytes) = 0;
  // Takes whole pages of host memory. Kernels may see them at another address.
  virtual RegionAttempt pin(void* address, uint64_t bytes) = 0;

  // Loads the kernels on first use. Returns why they cannot run, or nothing.
  const std::string& kernel_trouble();

  bool has_faulted();

  Pool<GpuQueue>::Lease lease_queue();
  Pool<Fence>::Lease lease_fence();
  // Pinned, unless it is very large or pinning is refused.
  Pool<HostBuffer>::Lease lease_host_buffer(uint64_t bytes);

 protected:
  virtual std::string load_kernels() = 0;
  virtual std::unique_ptr<GpuQueue> make_queue() = 0;
  virtual std::unique_ptr<Fence> make_fence() = 0;
  // For the subclass's destructor, which the pools' contents must not outlive.
  void empty_pools();

 private:
  static constexpr int kSmallestBufferLog = 12;
  static constexpr int kLargestBufferLog = 26;

  std::once_flag kernels_tried_;
  std::string kernel_trouble_;
  Pool<GpuQueue> queues_;
  Pool<Fence> fences_;
  std::array<Pool<HostBuffer>, kLargestBufferLog + 1> buffers_;  // by the logarithm of their size
};

}  // namespace convoy::gpu
