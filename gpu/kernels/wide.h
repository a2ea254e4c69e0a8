// Reduces numbers that have a wide form, on the host and on GPUs.
#pragma once

#include "gpu/kernels/halves.h"
#include "gpu/kernels/parameters.h"

#if defined(__CUDACC__) || defined(__CUDA__) || defined(__HIP__)
#define CONVOY_KERNEL_PART __attribute__((device, always_inline)) inline
#define CONVOY_UNROLL _Pragma("unroll")
#else
#define CONVOY_KERNEL_PART CONVOY_INLINE
#define CONVOY_UNROLL
#endif

namespace convoy::gpu {

// Handles `Count` numbers from byte `at` of a piece, whose operands and formats come first. `load`
// and `store` take an address and an array.
template <class Op, class T, unsigned Count, class Load, class Store>
CONVOY_KERNEL_PART void combine_widely(char* const* operands, const Format* formats,
                                       const Piece& piece, const Scaling& scaling, uint64_t at,
                                       const Load& load, const Store& store) {
  using Wide = typename T::Wide;
  const uint64_t wide_at = at * (sizeof(Wide) / sizeof(T));
  Wide result[Count] = {};
  Wide wide[Count];
  T stored[Count];
  for (unsigned s = 0; s < piece.sources; ++s) {
    if (formats[s] == Format::wide) {
      load(operands[s] + wide_at, wide);
    } else {
      load(operands[s] + at, stored);
      CONVOY_UNROLL
      for (unsigned i = 0; i < Count; ++i) wide[i] = stored[i].widen();
    }
    CONVOY_UNROLL
    for (unsigned i = 0; i < Count; ++i) {
      const Wide combined = Op::apply(result[i], wide[i]);
      result[i] = s == 0 ? wide[i] : combined;
    }
  }
  for (unsigned d = piece.sources; d < unsigned{piece.sources} + piece.destinations; ++d) {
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
