// How the bodies of the kernels are written. Each is the code of one block, in which all threads
// take the same branches except within each_thread(). The template parameter Gpu supplies what
// differs between vendors:
//   block(), blocks()        this block's number, and how many there are
//   each_thread(n, work)     the block's first n threads call work(their number)
//   load<T>(at), store(at, value)
//   share(at, value)         a store to the block's shared memory
//   barrier(), any(vote)     all threads meet, and see each other's stores
//   peek(at), poke(at, word) whole 64-bit accesses that other processors see, in no order
//   peek_pair(at), poke_pair(at, words)   two of those at once, of which either may come first
//   poll(at)                 a peek at a flag, which an acquire() may follow
//   acquire(has_polled)      after a barrier: no later load of the block overtakes the polls of
//                            the threads that pass true
//   release()                every store before the last barrier, and every poke of this thread's,
//                            is seen before its later pokes
//   ticks()                  of a clock whose rate the host knows
//   high_product(a, b)       the upper 64 bits
#pragma once

#include <type_traits>

#include "gpu/kernels/parameters.h"
#include "gpu/kernels/wide.h"

namespace convoy::gpu {

// Loads from peers take microseconds, so a thread issues this many before it uses any.
constexpr unsigned kInFlight = 4;
constexpr unsigned kWarp = 32;

// Elements that are moved in one access. Narrow ones would take a register each, so they are kept
// in words.
template <class T, unsigned Bytes = kWidestAccess>
struct alignas(Bytes) Pack {
  static constexpr unsigned kLanes = Bytes / sizeof(T);
  static constexpr unsigned kInWord = sizeof(T) < 4 && Bytes >= 4 ? 4 / sizeof(T) : 1;
  using Bits = std::conditional_t<sizeof(T) == 1, uint8_t, uint16_t>;

  CONVOY_KERNEL_PART T operator[](unsigned lane) const {
    if constexpr (kInWord == 1) {
      return words[lane];
    } else {
      return type::same_bits<T>(static_cast<Bits>(words[lane / kInWord] >> shift(lane)));
    }
  }
  // Each lane once, after it was made with {}.
  CONVOY_KERNEL_PART void set(unsigned lane, T value) {
    if constexpr (kInWord == 1) {
      words[lane] = value;
    } else {
      words[lane / kInWord] |= uint32_t{type::same_bits<Bits>(value)} << shift(lane);
    }
  }
  static CONVOY_KERNEL_PART unsigned shift(unsigned lane) { return lane % kInWord * 8 * sizeof(T); }

  std::conditional_t<kInWord == 1, T, uint32_t> words[kLanes / kInWord];
};
using Words = Pack<uint32_t>;

// The threads that share a piece: those of a block, or of the grid.
struct Team {
  unsigned threads;  // a power of two
  unsigned first;    // the number of the block's first thread

  template <class Gpu>
  static CONVOY_KERNEL_PART Team of_grid() {
    return {Gpu::blocks() * kThreadsPerBlock, Gpu::block() * kThreadsPerBlock};
  }

  // For one of several pieces. Small ones thus go to different warps, and keep all links busy.
  CONVOY_KERNEL_PART Team turned(unsigned piece, unsigned pieces) const {
    unsigned each = threads;
    for (unsigned parts = 1; parts < pieces && each > kWarp; parts *= 2) each /= 2;
    return {threads, first - piece * each};
  }
};

// Shares out the units of `Size` bytes that start before `end`. Each thread gets `Units` at a time,
// a warp's width apart, and calls work(the place of the first).
template <class Gpu, uint64_t Size, unsigned Units, class Work>
CONVOY_KERNEL_PART void each_unit(const Team& team, uint64_t begin, uint64_t end,
                                  const Work& work) {
  if (begin >= end) return;
  Gpu::each_thread(kThreadsPerBlock, [&](unsigned own) {
    const unsigned thread = (team.first + own) & (team.threads - 1);
    const unsigned first = thread / kWarp * kWarp * Units + thread % kWarp;
    CONVOY_ROLLED
    for (uint64_t at = begin + first * Size; at < end; at += Size * Units * team.threads) work(at);
  });
}

}  // namespace convoy::gpu
