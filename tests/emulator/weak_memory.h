// What one block of a waiting kernel sees of memory, and shows of its own stores, if the GPU does
// no more than its fences demand.
#pragma once

#include <cstring>
#include <random>
#include <vector>

#include "tests/emulator/memory.h"

namespace emulator {

// The GPU's copy of memory that other processors write. A line is fetched again only for a block
// that has acquired since.
class Cache {
 public:
  Cache(const char* contents, uint64_t bytes);
  ~Cache();
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;

  // Later than every fetch so far.
  static uint64_t next_moment() { return ++moment_; }

  const char* read(uint64_t offset, uint64_t bytes, uint64_t acquired) {
    for (uint64_t line = offset / kLine; line <= (offset + bytes - 1) / kLine; ++line) {
      if (fetched_[line] < acquired) fetch(line);
    }
    return copy_ + offset;
  }
  char* copy_of(uint64_t offset) const { return copy_ + offset; }

 private:
  static constexpr uint64_t kLine = 128;
  static uint64_t moment_;

  uint64_t room() const { return (bytes_ / kLine + 1) * (kLine + sizeof(uint64_t)); }
  void fetch(uint64_t line);

  const char* contents_;
  uint64_t bytes_;
  uint64_t* fetched_;
  char* copy_;
};

class BlockMemory {
 public:
  // Where a store goes: the GPU's own memory, another processor's, or the block's shared memory.
  enum class Reach : uint8_t { near, far, shared };

  uint64_t acquired() const { return acquired_; }

  // `cached` is null, or the cache's copy of that place.
  template <class T>
  void store(Reach reach, void* to, char* cached, const T& value) {
    Buffer& buffer = buffers_[static_cast<size_t>(reach)];
    if (buffer.stores.size() == kBufferedStores) buffer.land(kBufferedStores);
    Store& added = buffer.stores.emplace_back();
    added.to = static_cast<char*>(to);
    added.cached = cached;
    added.bytes = sizeof value;
    std::memcpy(added.data, &value, sizeof value);
  }
  // The block's threads see each other's stores from before the last barrier.
  void before_load() {
    if (buffers_[0].before_barrier > 0) buffers_[0].land(buffers_[0].before_barrier);
  }
  // Likewise, if the load is of host memory. Others go on to see those as late as they may.
  void before_far_load(const char* place);
  void poke(uint64_t* to, uint64_t word);

  void acquire() { acquired_ = Cache::next_moment(); }
  void barrier();
  void release();
  // Pokes arrive by themselves sooner or later, in any order but at one address.
  void land_some_pokes(std::minstd_rand& random);
  void land_pokes();
  // When the driver has seen the kernel end.
  void land_all();

 private:
  static constexpr size_t kBufferedStores = 2048;

  struct Store {
    Store() {}  // NOLINT(modernize-use-equals-default): zeroing it would double its cost
    char* to;
    char* cached;
    unsigned bytes;
    char data[16];
  };
  struct Buffer {
    void land(size_t count);

    std::vector<Store> stores;
    size_t before_barrier = 0;
  };

  std::array<Buffer, 3> buffers_;
  std::vector<std::pair<uint64_t*, uint64_t>> pokes_;
  size_t left_over_ = 0;  // of those, from earlier turns
  uint64_t acquired_ = Cache::next_moment();
};

}  // namespace emulator
