#include "tests/emulator/weak_memory.h"

#include <sys/mman.h>

#include <algorithm>

namespace emulator {

uint64_t Cache::moment_ = 0;

Cache::Cache(const char* contents, uint64_t bytes)
    : contents_(contents),
      bytes_(bytes),
      fetched_(reinterpret_cast<uint64_t*>(map_memory(room(), PROT_READ | PROT_WRITE))),
      copy_(reinterpret_cast<char*>(fetched_ + bytes / kLine + 1)) {}

Cache::~Cache() { munmap(fetched_, room()); }

void Cache::fetch(uint64_t line) {
  const uint64_t start = line * kLine;
  std::memcpy(copy_ + start, contents_ + start, std::min(kLine, bytes_ - start));
  fetched_[line] = moment_;
}

void BlockMemory::Buffer::land(size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const Store& store = stores[i];
    for (char* to : {store.to, store.cached}) {
      if (to == nullptr) continue;
      // With its size known, the usual one takes no call.
      store.bytes == 16 ? std::memcpy(to, store.data, 16)
                        : std::memcpy(to, store.data, store.bytes);
    }
  }
  stores.erase(stores.begin(), stores.begin() + static_cast<ptrdiff_t>(count));
  before_barrier = 0;
}

void BlockMemory::before_far_load(const char* place) {
  Buffer& far = buffers_[static_cast<size_t>(Reach::far)];
  const auto first = far.stores.begin();
  const auto covers = [&](const Store& store) {
    return store.to <= place && place < store.to + store.bytes;
  };
  if (std::any_of(first, first + static_cast<ptrdiff_t>(far.before_barrier), covers))
    far.land(far.before_barrier);
}

void BlockMemory::poke(uint64_t* to, uint64_t word) {
  // No turn pokes an address twice.
  for (size_t i = 0; i < left_over_; ++i) {
    if (pokes_[i].first != to) continue;
    pokes_[i].second = word;
    return;
  }
  pokes_.emplace_back(to, word);
}

void BlockMemory::barrier() {
  for (Buffer& buffer : buffers_) buffer.before_barrier = buffer.stores.size();
  Buffer& shared = buffers_[static_cast<size_t>(Reach::shared)];
  shared.land(shared.before_barrier);
}

void BlockMemory::release() {
  for (Buffer& buffer : buffers_) buffer.land(buffer.before_barrier);
  land_pokes();
}

void BlockMemory::land_pokes() {
  for (const auto& [to, word] : pokes_) __atomic_store_n(to, word, __ATOMIC_RELEASE);
  pokes_.clear();
  left_over_ = 0;
}

void BlockMemory::land_some_pokes(std::minstd_rand& random) {
  const auto lands = [&](const std::pair<uint64_t*, uint64_t>& poke) {
    if (random() % 4 == 0) return false;
    __atomic_store_n(poke.first, poke.second, __ATOMIC_RELEASE);
    return true;
  };
  pokes_.erase(std::remove_if(pokes_.begin(), pokes_.end(), lands), pokes_.end());
  left_over_ = pokes_.size();
}

void BlockMemory::land_all() {
  barrier();
  release();
}

}  // namespace emulator
