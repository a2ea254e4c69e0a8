// Numbers that are stored in one form and reduced in a wider one, and perhaps scaled. The
// conversions are written out, so that every CPU and GPU gives the same bits.
#pragma once

#include <cstdint>

#if defined(__CUDACC__) || defined(__CUDA__) || defined(__HIP__)
#define CONVOY_INLINE __attribute__((host, device, always_inline)) inline
#else
// Always inlined, so that a copy built for a newer CPU cannot stand in for the baseline's.
#define CONVOY_INLINE __attribute__((always_inline)) inline
#endif

namespace convoy::gpu::type {

template <class To, class From>
CONVOY_INLINE To same_bits(From from) {
  const union {
    From from;
    To to;
  } both{from};
  return both.to;
}

constexpr uint32_t kFloatInfinity = 0x7f800000;
constexpr uint32_t kHalfNan = 0x7fff;  // in either kind

// IEEE 754 binary16. Both kinds round to nearest, ties to even.
struct f16 {
  using Wide = float;
  uint16_t bits;

  CONVOY_INLINE float widen() const {
    const uint32_t size = bits & 0x7fffU;
    const uint32_t rebiased = (size << 13U) + ((size >= 0x7c00 ? 224U : 112U) << 23U);
    const float subnormal = static_cast<float>(static_cast<int>(size)) * 0x1p-24F;
    const uint32_t sign = (bits & 0x8000U) << 16U;
    return same_bits<float>(sign | (size < 0x400 ? same_bits<uint32_t>(subnormal) : rebiased));
  }

  static CONVOY_INLINE f16 narrow(float value) {
    const uint32_t all = same_bits<uint32_t>(value);
    const uint32_t size = all & 0x7fffffffU;
    const uint32_t normal = (size - (112U << 23U) + 0xfff + (size >> 13U & 1U)) >> 13U;
    // Beside 0.5, a float's last place is worth that of a subnormal half.
    const uint32_t subnormal = same_bits<uint32_t>(same_bits<float>(size) + 0.5F) - 0x3f000000;
    const uint32_t rounded = size < 0x38800000 ? subnormal : normal < 0x7c00 ? normal : 0x7c00;
    return {
        static_cast<uint16_t>(size > kFloatInfinity ? kHalfNan : rounded | (all >> 16U & 0x8000U))};
  }
};

// The upper half of a float.
struct bf16 {
  using Wide = float;
  uint16_t bits;

  CONVOY_INLINE float widen() const { return same_bits<float>(uint32_t{bits} << 16U); }

  static CONVOY_INLINE bf16 narrow(float value) {
    const uint32_t all = same_bits<uint32_t>(value);
    const uint32_t rounded = (all + 0x7fff + (all >> 16U & 1U)) >> 16U;
    return {static_cast<uint16_t>((all & 0x7fffffffU) > kFloatInfinity ? kHalfNan : rounded)};
  }
};

template <class Real>
struct Scaled {
  using Wide = Real;
  Real value;

  CONVOY_INLINE Real widen() const { return value; }
  static CONVOY_INLINE Scaled narrow(Real wide) { return {wide}; }
};
using scaled_f32 = Scaled<float>;
using scaled_f64 = Scaled<double>;

// A type that has no wide form stands for itself, with 0 bytes.
template <class T, class = void>
struct WideForm {
  using Type = T;
  static constexpr unsigned bytes = 0;
};
template <class T>
struct WideForm<T, decltype(static_cast<void>(sizeof(typename T::Wide)))> {
  using Type = typename T::Wide;
  static constexpr unsigned bytes = sizeof(Type);
};

}  // namespace convoy::gpu::type
