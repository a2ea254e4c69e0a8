// What gpu/kernels/team.h asks of a GPU. It checks and counts every access; a bad one throws a
// Fault.
#pragma once

#include <utility>

#include "gpu/kernels/team.h"
#include "tests/emulator/machine.h"
#include "tests/emulator/weak_memory.h"

namespace emulator {

// One block runs at a time, and one thread of it.
class ThreadView {
 public:
  template <unsigned Count>
  using Words = convoy::gpu::Pack<uint64_t, Count * sizeof(uint64_t)>;

  // Again whenever other driver calls may have come between.
  static void enter_kernel(const Context& context, unsigned blocks, uint32_t now);
  // Without a `memory`, every access takes effect at once.
  static void enter_block(unsigned number, BlockMemory* memory);
  // Since the kernel was entered.
  static bool has_written() { return state_.has_written; }

  static unsigned block() { return state_.block; }
  static unsigned blocks() { return state_.blocks; }
  // Backwards, which exposes a kernel that counts on any order among its threads.
  template <class Work>
  static void each_thread(unsigned count, const Work& work) {
    for (unsigned thread = std::min(count, convoy::gpu::kThreadsPerBlock); thread-- > 0;)
      work(thread);
  }

  template <class T>
  static T load(const char* address) {
    T value;
    std::memcpy(&value, source(address, sizeof(T), alignof(T)), sizeof(T));
    return value;
  }
  template <class T>
  __attribute__((noinline)) static void store(char* address, T value) {
    const Window& window = window_of(address, sizeof(T), alignof(T));
    const uint64_t offset = reinterpret_cast<uintptr_t>(address) - window.address;
    state_.has_written = true;
    if (!window.on_host) *window.store_counter += sizeof(T);
    if (window.loses_writes) return;
    if (state_.memory == nullptr) {
      std::memcpy(window.contents + offset, &value, sizeof(T));
      return;
    }
    // A store to the host's memory brings its line into the cache.
    if (window.on_host) window.cache->read(offset, sizeof(T), state_.memory->acquired());
    state_.memory->store(window.reach, window.contents + offset,
                         window.cache != nullptr ? window.cache->copy_of(offset) : nullptr, value);
  }
  template <class T>
  static void share(T* address, T value) {
    state_.memory->store(BlockMemory::Reach::shared, address, nullptr, value);
  }

  // EMULATOR_WITHOUT names a fence by its file and line.
  static void barrier(const char* file = __builtin_FILE(), int line = __builtin_LINE());
  // All threads have the one variable, so it holds their votes already.
  static bool any(bool vote) {
    state_.memory->barrier();
    return vote;
  }
  static uint64_t peek(const uint64_t* address) { return peek_words<1>(address)[0]; }
  static void poke(uint64_t* address, uint64_t word) { poke_words<1>(address, {{word}}); }
  static Words<2> peek_pair(const uint64_t* address) { return peek_words<2>(address); }
  static void poke_pair(uint64_t* address, Words<2> words) { poke_words<2>(address, words); }
  static uint64_t poll(const uint64_t* address) { return peek(address); }
  static void acquire(bool has_polled, const char* file = __builtin_FILE(),
                      int line = __builtin_LINE());
  static void release(const char* file = __builtin_FILE(), int line = __builtin_LINE());
  static uint32_t ticks() { return state_.now; }
  static uint64_t high_product(uint64_t a, uint64_t b) {
    __extension__ using Wide = unsigned __int128;
    return static_cast<Wide>(a) * b >> 64U;
  }

 private:
  // An allocation that the kernel has been found to have access to.
  struct Window {
    uintptr_t address = 0;
    uint64_t bytes = 0;
    char* contents = nullptr;
    uint64_t* counter = nullptr;
    uint64_t* signal_counter = nullptr;
    uint64_t* store_counter = nullptr;
    Cache* cache = nullptr;
    BlockMemory::Reach reach{};
    bool on_host = false;
    bool remote = false;
    bool loses_flags = false;
    bool loses_writes = false;
    bool loses_reads = false;

    uint64_t* word_at(const uint64_t* word) const {
      return reinterpret_cast<uint64_t*>(contents + (reinterpret_cast<uintptr_t>(word) - address));
    }
  };
  struct State {
    const Context* context;
    unsigned blocks;
    uint32_t now;
    unsigned block;
    BlockMemory* memory;
    bool has_written;
    bool has_released;  // in this turn, since its last signal to a peer
    std::array<Window, 20> windows;
    size_t opened;
  };

  static const Window& open_window(uintptr_t address, uint64_t bytes);
  static const Window& window_of(const void* pointer, uint64_t bytes, uint64_t alignment,
                                 uint64_t* Window::* counter = &Window::counter);
  static const char* source(const char* address, uint64_t bytes, uint64_t alignment);
  template <unsigned Count>
  static Words<Count> peek_words(const uint64_t* address) {
    Words<Count> words{};
    const Window& window = window_of(address, sizeof words, sizeof words, &Window::signal_counter);
    for (unsigned i = 0; i < Count; ++i)
      words.set(i, __atomic_load_n(window.word_at(address + i), __ATOMIC_ACQUIRE));
    return words;
  }
  template <unsigned Count>
  static void poke_words(uint64_t* address, Words<Count> words) {
    const Window& window = window_of(address, sizeof words, sizeof words, &Window::signal_counter);
    state_.has_written = true;
    if (window.remote && std::exchange(state_.has_released, false))
      ++machine().side_effects.peer_fences;
    if (window.loses_flags) return;
    for (unsigned i = 0; i < Count; ++i) state_.memory->poke(window.word_at(address + i), words[i]);
  }

  static State state_;
};

}  // namespace emulator
