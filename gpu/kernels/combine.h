// Combines and copies contiguous data on a GPU. Only the reductions that most plans use have
// loops of their own. The rest share one, since a driver that lacks machine code for its GPU must
// compile all of this inside an MPI call.
#pragma once

#include "gpu/kernels/sweep.h"

namespace convoy::gpu {

template <class T>
constexpr bool kIsCompiled = kWithFp64 || !type::kHasDouble<T>;

template <class Op, class T>
CONVOY_KERNEL_PART Words apply_to_words(Words a, Words b) {
  if constexpr (kIsCompiled<T> && type::WideForm<T>::bytes == 0 && !type::Padding<T>::any) {
    using type::same_bits;
    return same_bits<Words>(apply<Op>(same_bits<Pack<T>>(a), same_bits<Pack<T>>(b)));
  } else {
    return a;
  }
}

CONVOY_KERNEL_PART Words apply(Kernel kernel, Words a, Words b) {
  switch (kernel) {
#define CONVOY_CASE(O, T) \
  case Kernel::O##_##T:   \
    return apply_to_words<op::O, type::T>(a, b);
    CONVOY_REDUCTIONS(CONVOY_CASE)
#undef CONVOY_CASE
    default:
      return a;
  }
}

// A bit for each kernel from `First` on: whether its elements have so many bytes.
template <unsigned Bytes, unsigned First>
constexpr uint64_t kHaveSize = [] {
  uint64_t bits = 0;
#define CONVOY_BIT(O, T)                                                             \
  if (const unsigned bit = static_cast<unsigned>(Kernel::O##_##T) - First; bit < 64) \
    bits |= uint64_t{sizeof(type::T) == Bytes} << bit % 64;
  CONVOY_REDUCTIONS(CONVOY_BIT)
#undef CONVOY_BIT
  return bits;
}();

template <unsigned Bytes>
CONVOY_KERNEL_PART unsigned bytes_if_so(unsigned kernel) {
  static_assert(kKernels <= 128);
  const uint64_t bits = kernel < 64 ? kHaveSize<Bytes, 0> : kHaveSize<Bytes, 64>;
  return static_cast<unsigned>(bits >> kernel % 64 & 1U) * Bytes;
}

// Not by a switch: Intel's compiler crashes where several cases lead straight to one value.
CONVOY_KERNEL_PART unsigned element_bytes(Kernel kernel) {
  const auto k = static_cast<unsigned>(kernel);
  return bytes_if_so<1>(k) + bytes_if_so<2>(k) + bytes_if_so<4>(k) + bytes_if_so<8>(k) +
         bytes_if_so<16>(k);
}

// A unit is a `whole` aligned access, or else one element of so many bytes, in the first lane.
template <class Gpu>
CONVOY_KERNEL_PART Words load_unit(const char* address, unsigned bytes, bool whole) {
  if (whole) return Gpu::template load<Words>(address);
  if (bytes == 1) return {{Gpu::template load<uint8_t>(address)}};
  if (bytes == 2) return {{Gpu::template load<uint16_t>(address)}};
  Words unit{};
  CONVOY_UNROLL
  for (unsigned i = 0; i < Words::kLanes; ++i) {
    if (4 * i < bytes) unit.set(i, Gpu::template load<uint32_t>(address + i * sizeof(uint32_t)));
  }
  return unit;
}

template <class Gpu>
CONVOY_KERNEL_PART void store_unit(char* address, unsigned bytes, bool whole, Words unit) {
  if (whole) return Gpu::store(address, unit);
  if (bytes == 1) return Gpu::store(address, static_cast<uint8_t>(unit[0]));
  if (bytes == 2) return Gpu::store(address, static_cast<uint16_t>(unit[0]));
  CONVOY_UNROLL
  for (unsigned i = 0; i < Words::kLanes; ++i) {
    if (4 * i < bytes) Gpu::store(address + i * sizeof(uint32_t), unit[i]);
  }
}

template <class Gpu>
CONVOY_KERNEL_PART void combine_unit(Kernel kernel, const Stretch& s, uint64_t at, unsigned bytes,
                                     bool whole) {
  Words result{};
  Words loaded[kInFlight] = {};
  CONVOY_ROLLED
  for (unsigned source = 0; source < s.sources; ++source) {
    if (!whole) {
      loaded[0] = load_unit<Gpu>(s.operands[source] + at, bytes, false);
    } else if (source % kInFlight == 0) {
      CONVOY_UNROLL
      for (unsigned i = 0; i < kInFlight; ++i) {
        if (source + i < s.sources)
          loaded[i] = load_unit<Gpu>(s.operands[source + i] + at, bytes, true);
      }
    }
    result = source == 0 ? loaded[0] : apply(kernel, result, loaded[0]);
    // Indexing by `source` would take them out of the registers. A loop would become a memmove,
    // which SPIR-V lacks.
    static_assert(kInFlight == 4);
    loaded[0] = loaded[1];
    loaded[1] = loaded[2];
    loaded[2] = loaded[3];
  }
  CONVOY_ROLLED
  for (unsigned d = 0; d < s.destinations; ++d)
    store_unit<Gpu>(s.operands[s.sources + d] + at, bytes, whole, result);
}

template <class Gpu>
CONVOY_KERNEL_PART void reduce_in_shared_loop(Kernel kernel, const Team& team, const Stretch& s,
                                              bool aligned) {
  const unsigned element = element_bytes(kernel);
  // Each thread takes as many bytes as an access has: at once, or element by element.
  each_unit<Gpu, kWidestAccess, 1>(team, s.begin, s.end, [&](uint64_t first) {
    const bool fits = first + kWidestAccess <= s.end;
    const bool whole = aligned && fits;
    const unsigned bytes = fits ? kWidestAccess : static_cast<unsigned>(s.end - first);
    CONVOY_ROLLED
    for (unsigned done = 0; done < bytes; done += whole ? kWidestAccess : element)
      combine_unit<Gpu>(kernel, s, first + done, element, whole);
  });
}

// The ops other than the sum, for numbers that have a wide form.
template <Kernel Product, Kernel Least>
struct OtherOps {
  template <class T>
  CONVOY_KERNEL_PART T apply(T a, T b) const {
    if (kernel == Product) return op::prod::apply(a, b);
    return kernel == Least ? op::min::apply(a, b) : op::max::apply(a, b);
  }

  Kernel kernel;
};

template <class Gpu, class T, class Op>
CONVOY_KERNEL_PART void reduce_widely(Op op, const Team& team, Stretch s, const Scaling& scaling,
                                      bool aligned) {
  if constexpr (kIsCompiled<T>) {
    if (aligned) sweep_widely<Gpu, T, kWidestAccess / sizeof(T)>(op, team, s, scaling);
    sweep_widely<Gpu, T, 1>(op, team, s, scaling);
  }
}

template <class Gpu, class Op, class T>
CONVOY_KERNEL_PART void reduce(const Team& team, Stretch s, bool aligned) {
  if constexpr (kIsCompiled<T>) {
    if constexpr (!type::Padding<T>::any) {
      // Every step of a ring has two sources.
      if (aligned && s.sources == 2) {
        sweep<Gpu, Op, Pack<T>, 2>(team, s);
      } else if (aligned) {
        sweep<Gpu, Op, Pack<T>, 1>(team, s);
      }
    }
    sweep<Gpu, Op, T, 1>(team, s);
  }
}

template <class Gpu>
CONVOY_KERNEL_PART void combine(Kernel kernel, const Team& team, const Stretch& s,
                                const Scaling& scaling) {
  if (kernel == Kernel::copy_u8) return copy<Gpu>(team, s);
  const bool aligned = s.low_bits() % kWidestAccess == 0;
  switch (kernel) {
#define CONVOY_OWN(O, T) \
  case Kernel::O##_##T:  \
    return reduce<Gpu, op::O, type::T>(team, s, aligned);
#define CONVOY_WIDE(T)                                                                            \
  case Kernel::sum_##T:                                                                           \
    return reduce_widely<Gpu, type::T>(op::sum{}, team, s, scaling, aligned);                     \
  case Kernel::prod_##T:                                                                          \
  case Kernel::min_##T:                                                                           \
  case Kernel::max_##T:                                                                           \
    return reduce_widely<Gpu, type::T>(OtherOps<Kernel::prod_##T, Kernel::min_##T>{kernel}, team, \
                                       s, scaling, aligned);
    // clang-format off
    CONVOY_OWN(sum, u32) CONVOY_OWN(sum, u64) CONVOY_OWN(sum, f32) CONVOY_OWN(sum, f64)
    CONVOY_OWN(minloc, i16_i32) CONVOY_OWN(minloc, i64_i32) CONVOY_OWN(minloc, f64_i32)
    CONVOY_OWN(maxloc, i16_i32) CONVOY_OWN(maxloc, i64_i32) CONVOY_OWN(maxloc, f64_i32)
    CONVOY_WIDE(f16) CONVOY_WIDE(bf16) CONVOY_WIDE(scaled_f32) CONVOY_WIDE(scaled_f64)
    // clang-format on
#undef CONVOY_OWN
#undef CONVOY_WIDE
                    default : return reduce_in_shared_loop<Gpu>(kernel, team, s, aligned);
  }
}

// The body of convoy_combine.
template <class Gpu>
CONVOY_KERNEL_PART void combine(const CombineBatch& batch) {
  CONVOY_ROLLED
  for (unsigned i = 0; i < batch.count; ++i) {
    const Piece piece = batch.pieces[i];
    combine<Gpu>(batch.kernel, Team::of_grid<Gpu>().turned(i, batch.count),
                 {batch.operands + piece.first, batch.formats + piece.first, piece.sources,
                  piece.destinations, 0, piece.bytes},
                 batch.scaling);
  }
}

}  // namespace convoy::gpu
