#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "transport/device/export.h"

namespace convoy::transport {

// What a peer needs to open one of the program's allocations.
struct BufferExport {
  // Of the allocation that holds the address. The caller withdraws it.
  static BufferExport of(gpu::Device& device, const void* address);

  Export memory;
  uint64_t id = 0;  // never used twice by its owner, unlike the address
  uintptr_t base = 0;
  uint64_t bytes = 0;  // 0 if there is none
};

// For zero copy and windows: the handles of this process's allocations, and its mappings of other
// processes'.
// A mapping keeps memory occupied after its owner has freed it, so there are only so many.
class BufferCache {
 public:
  explicit BufferCache(size_t most_mappings) : most_mappings_(most_mappings) {}

  // Of the allocation that holds the address. False if the driver cannot share that.
  bool describe(gpu::Device& device, const void* address, BufferExport& exported);

  // `owner` is a rank in the world. The mapping stays open while the caller holds it.
  Attempt<std::shared_ptr<gpu::Region>> open(gpu::Device& device, int owner,
                                             const BufferExport& exported);
  // Closes those over the limit that nobody holds, the least recently used first.
  void trim();
  // Closes all that nobody holds. Returns whether there were any.
  bool close_unused();
  void close_all();

 private:
  struct Opened {
    gpu::Device* device;
    int owner;
    BufferExport exported;
    std::shared_ptr<gpu::Region> memory;
  };

  bool close_unused_while_locked();

  size_t most_mappings_;
  std::mutex mutex_;
  std::map<std::pair<gpu::Device*, uint64_t>, BufferExport> described_;  // by their ids
  std::list<Opened> opened_;                                             // the latest first
};

}  // namespace convoy::transport
