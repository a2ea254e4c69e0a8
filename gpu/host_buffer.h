// Host memory on the way to or from a GPU, from the process's one pool of pinned memory.
#pragma once

#include <memory>

#include "base/numbers.h"
#include "gpu/memory/slab_pool.h"

namespace convoy::gpu {

constexpr uint64_t kMaxPinned = 512 * kMiB;
constexpr uint64_t kLargestPinnedBuffer = 64 * kMiB;

// It is pageable if it is very large, if the pool is used up, or if pinning is refused.
class HostBuffer {
 public:
  enum class Use : uint8_t {
    whole,
    sparse,  // most of its pages are never touched
    bounce,  // briefly, by a kernel. Some of the pool is kept for that.
  };

  HostBuffer(Device& device, uint64_t bytes, Use use = Use::whole);
  HostBuffer(HostBuffer&&) = default;
  HostBuffer& operator=(HostBuffer&&) = delete;
  ~HostBuffer();

  // Aligned to a cache line.
  char* address() const { return address_; }

 private:
  Device& device_;
  char* address_ = nullptr;
  Lease pooled_;
  std::shared_ptr<void> pageable_;
};

// Where the device's kernels find an address in a HostBuffer. Null if they cannot reach it.
char* address_for_kernels(const Device& device, const char* address);

// After a reset, and at the end.
void drop_host_buffers_of(const Device& device);

}  // namespace convoy::gpu
