#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace convoy::mpi {

template <class Handle>
size_t hash_handle(Handle handle, unsigned bits) {
  // A C cast, because a handle is a pointer in one MPI and an int in another.
  return (uint64_t)handle * 0x9e3779b97f4a7c15U >> (64 - bits);  // NOLINT
}

// Finds what Convoy knows about a handle in a few nanoseconds, where asking MPI for an attribute
// takes tens. A handle whose slot is taken is simply not cached. A slot changes hands only when its
// handle is freed, so a thread that uses a live handle never sees its entry go.
template <class Handle, class State>
class HandleCache {
 public:
  State* find(Handle handle) const {
    const Slot& slot = slots_[index(handle)];
    return slot.handle.load(std::memory_order_acquire) == handle
               ? slot.state.load(std::memory_order_relaxed)
               : nullptr;
  }

  void offer(Handle handle, State* state) {
    Slot& slot = slots_[index(handle)];
    State* none = nullptr;
    if (slot.state.compare_exchange_strong(none, state)) slot.handle = handle;
  }

  void forget(Handle handle, const State* state) {
    Slot& slot = slots_[index(handle)];
    if (slot.state != state) return;
    slot.handle = Handle{};
    slot.state = nullptr;
  }

 private:
  static constexpr unsigned kBits = 10;

  struct Slot {
    std::atomic<Handle> handle{};
    std::atomic<State*> state{};
  };

  static size_t index(Handle handle) { return hash_handle(handle, kBits); }

  std::array<Slot, size_t{1} << kBits> slots_{};
};

}  // namespace convoy::mpi
