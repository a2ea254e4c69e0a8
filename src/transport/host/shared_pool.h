#pragma once

#include <atomic>
#include <list>
#include <mutex>

#include "base/free_ranges.h"
#include "transport/host/shared_segment.h"

namespace convoy::transport {

// A range of a SharedPool. It travels as plain bytes.
struct SharedLease {
  explicit operator bool() const { return bytes > 0; }

  SharedSegment::Address segment;
  uint64_t segment_bytes = 0;
  uint64_t start = 0;
  uint64_t bytes = 0;
};

// All the host memory of this process that peers may attach, in a few segments. Their pages cost
// nothing until they are used.
class SharedPool {
 public:
  // Whole pages. If that takes a new segment, it gets `ample` bytes if it can.
  Attempt<SharedLease> take(uint64_t bytes, uint64_t ample);
  void give_back(const SharedLease& lease);
  // Once the counter, which lies in the lease, has reached `users`. The first `dirty` bytes then
  // return to the system.
  void give_back_after(const SharedLease& lease, const std::atomic<int>& left, int users,
                       uint64_t dirty);
  // Null unless the lease is of this pool.
  std::shared_ptr<SharedSegment> segment_of(const SharedLease& lease);

 private:
  struct Own {
    Own(std::shared_ptr<SharedSegment> made, uint64_t size)
        : segment(std::move(made)), bytes(size), free(size) {}

    std::shared_ptr<SharedSegment> segment;
    uint64_t bytes;
    FreeRanges free;
  };
  struct Retired {
    bool is_reusable() const { return *left >= users; }

    SharedLease lease;
    const std::atomic<int>* left;
    int users;
    uint64_t dirty;
  };

  Own* find(const SharedLease& lease);
  void reclaim();

  std::mutex mutex_;
  std::list<Own> own_;
  std::list<Retired> retired_;
};

}  // namespace convoy::transport
