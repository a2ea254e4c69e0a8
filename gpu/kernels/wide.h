// Reduces numbers that have a wide form, on the host and on GPUs.
#pragma once

#include "gpu/kernels/halves.h"
#include "gpu/kernels/parameters.h"

#if defined(__CUDACC__) || defined(__CUDA__) || defined(__HIP__)
#define CONVOY_KERNEL_PART __attribute__((device, always_inline)) inline
#define CONVOY_UNROLL _Pragma("unroll")
#define CONVOY_ROLLED _Pragma("unroll 1")
#else
#define CONVOY_KERNEL_PART CONVOY_INLINE
#define CONVOY_UNROLL
#define CONVOY_ROLLED
#endif

namespace convoy::gpu {

// Handles `Count` numbers from byte `at` of a piece. It fetches those of `Ahead` sources before it
// uses any: `fetch` takes an address, and returns something to index. `load` and `store` take an
// address and an array.
template <class T, unsigned Count, unsigned Ahead, class Op, class Fetch, class Load, class Store>
CONVOY_KERNEL_PART void combine_widely(Op op, char* const* operands, const Format* formats,
                                       unsigned sources, unsigned destinations,
                                       const Scaling& scaling, uint64_t at, const Fetch& fetch,
                                       const Load& load, const Store& store) {
  using Wide = typename T::Wide;
  const uint64_t wide_at = at * (sizeof(Wide) / sizeof(T));
  const auto is_wide = [&](unsigned s) {
    return sizeof(Wide) > sizeof(T) && formats[s] == Format::wide;
  };
  Wide result[Count] = {};
  Wide wide[Count];
  T stored[Count];
  CONVOY_ROLLED
  for (unsigned first = 0; first < sources; first += Ahead) {
    decltype(fetch(nullptr)) fetched[Ahead] = {};
    CONVOY_UNROLL
    for (unsigned k = 0; k < Ahead; ++k) {
      if (first + k < sources && !is_wide(first + k)) fetched[k] = fetch(operands[first + k] + at);
    }
    CONVOY_UNROLL
    for (unsigned k = 0; k < Ahead; ++k) {
      const unsigned s = first + k;
      if (s >= sources) continue;
      if (is_wide(s)) {
        load(operands[s] + wide_at, wide);
      } else {
        CONVOY_UNROLL
        for (unsigned i = 0; i < Count; ++i) wide[i] = fetched[k][i].widen();
      }
      CONVOY_UNROLL
      for (unsigned i = 0; i < Count; ++i) {
        const Wide combined = op.apply(result[i], wide[i]);
        result[i] = s == 0 ? wide[i] : combined;
      }
    }
  }
  CONVOY_ROLLED
  for (unsigned d = sources; d < sources + destinations; ++d) {
    if (formats[d] == Format::wide) {
      store(operands[d] + wide_at, result);
      continue;
    }
    const bool finished = formats[d] == Format::finished;
    const auto factor = static_cast<Wide>(finished ? scaling.factor : 1);
    CONVOY_UNROLL
    for (unsigned i = 0; i < Count; ++i) wide[i] = result[i] * factor;
    if (finished && scaling.divisor != 1) {
      const auto divisor = static_cast<Wide>(scaling.divisor);
      CONVOY_UNROLL
      for (unsigned i = 0; i < Count; ++i) wide[i] /= divisor;
    }
    CONVOY_UNROLL
    for (unsigned i = 0; i < Count; ++i) stored[i] = T::narrow(wide[i]);
    store(operands[d] + at, stored);
  }
}

}  // namespace convoy::gpu
