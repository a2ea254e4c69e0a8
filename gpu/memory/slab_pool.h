// Memory that costs a slow driver call to get, and a wait for the whole GPU to give back. So it is
// got in a few large slabs, which are cut up and kept.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/error.h"
#include "base/free_ranges.h"
#include "base/function_ref.h"

namespace convoy::gpu {

class Device;

// Each kind of memory derives its own.
struct Slab {
  Slab(Device& owner, uint64_t size) : device(owner), bytes(size), free(size) {}
  virtual ~Slab() = default;

  Device& device;
  const uint64_t bytes;
  std::mutex mutex;
  FreeRanges free;
};

// A part of a slab, for as long as this lives. It may be empty.
class Lease {
 public:
  Lease() = default;
  Lease(std::shared_ptr<Slab> slab, uint64_t offset, uint64_t bytes)
      : slab_(std::move(slab)), offset_(offset), bytes_(bytes) {}
  Lease(Lease&&) = default;
  Lease& operator=(Lease&& other) noexcept;
  ~Lease();

  explicit operator bool() const { return slab_ != nullptr; }
  template <class Kind>
  Kind& slab() const {
    return static_cast<Kind&>(*slab_);
  }
  uint64_t offset() const { return offset_; }
  uint64_t bytes() const { return slab_ ? bytes_ : 0; }
  // Nobody else ever gets the memory.
  void withhold() { slab_.reset(); }

 private:
  std::shared_ptr<Slab> slab_;
  uint64_t offset_ = 0;
  uint64_t bytes_ = 0;
};

class SlabPool {
 public:
  using Make = FunctionRef<Attempt<std::shared_ptr<Slab>>(uint64_t bytes)>;

  // Slabs are multiples of `unit`. A device's first has `first` bytes if it can, and each later one
  // more, up to `largest`. Make takes the `header` out of a new one.
  struct Sizes {
    uint64_t unit;
    uint64_t first;
    uint64_t largest;
    uint64_t header = 0;
  };

  SlabPool(uint64_t cap, const Sizes& sizes) : cap_(cap), sizes_(sizes) {}

  // Refused without a reason if the cap is reached.
  Attempt<Lease> take(Device& device, uint64_t bytes, Make make);
  // Of the cap, less the leases that are taken.
  uint64_t bytes_left();

  // Frees a slab when its last lease is gone. Returns whether `chosen` held for any.
  bool drop(FunctionRef<bool(Slab&)> chosen);
  void each(FunctionRef<void(Slab&)> visit);

 private:
  Attempt<std::shared_ptr<Slab>> grow(const Device& device, uint64_t bytes, Make make);

  const uint64_t cap_;
  const Sizes sizes_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Slab>> slabs_;

  // A driver that has refused is asked for as much again only now and then.
  std::string refusal_;
  uint64_t refused_bytes_ = UINT64_MAX;
  unsigned skips_ = 0;
  unsigned skips_left_ = 0;
};

}  // namespace convoy::gpu
