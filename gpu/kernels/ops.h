// The reductions, for the host and every GPU. Each op also works on the compiler's vector types.
#pragma once

#include <cstdint>

#include "gpu/kernels/halves.h"

namespace convoy::gpu {

namespace type {

template <class T>
struct Complex {
  T real;
  T imaginary;
};

template <class Value, class Index>
struct Pair {
  Value value;
  Index index;
};

using i8 = int8_t;
using i16 = int16_t;
using i32 = int32_t;
using i64 = int64_t;
using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using f32 = float;
using f64 = double;
using c32 = Complex<float>;
using c64 = Complex<double>;
using i16_i32 = Pair<i16, i32>;
using i32_i32 = Pair<i32, i32>;
using i64_i32 = Pair<i64, i32>;
using f32_i32 = Pair<f32, i32>;
using f64_i32 = Pair<f64, i32>;
using f32_f32 = Pair<f32, f32>;
using f64_f64 = Pair<f64, f64>;

template <class T>
constexpr bool kHasDouble = false;
template <>
inline constexpr bool kHasDouble<double> = true;
template <template <class...> class Of, class First, class... Others>
inline constexpr bool kHasDouble<Of<First, Others...>> = kHasDouble<First>;

// Padding is a gap in the MPI datatype: it is not Convoy's to write, and that of the last element
// may lie outside the allocation.
template <class T>
struct Padding {
  static constexpr bool any = false;
  static constexpr unsigned trailing = 0;
};
template <class Value, class Index>
struct Padding<Pair<Value, Index>> {
  static constexpr bool any = sizeof(Value) != sizeof(Index);
  static constexpr unsigned trailing = sizeof(Value) > sizeof(Index) ? sizeof(Value) - sizeof(Index)
                                                                     : 0;
};

}  // namespace type

namespace op {

#define CONVOY_OP(name, expression)          \
  struct name {                              \
    template <class T>                       \
    static CONVOY_INLINE T apply(T a, T b) { \
      return expression;                     \
    }                                        \
  }

CONVOY_OP(copy, (static_cast<void>(b), a));
CONVOY_OP(sum, a + b);
CONVOY_OP(min, b < a ? b : a);
CONVOY_OP(max, a < b ? b : a);
CONVOY_OP(band, (a & b));
CONVOY_OP(bor, a | b);
CONVOY_OP(bxor, a ^ b);
CONVOY_OP(land, ((a != 0) & (b != 0)) ? T{} + 1 : T{});
CONVOY_OP(lor, (a | b) != 0 ? T{} + 1 : T{});
CONVOY_OP(lxor, ((a != 0) ^ (b != 0)) ? T{} + 1 : T{});
CONVOY_OP(minloc, b.value < a.value || (b.value == a.value && b.index < a.index) ? b : a);
CONVOY_OP(maxloc, b.value > a.value || (b.value == a.value && b.index < a.index) ? b : a);
#undef CONVOY_OP

struct prod {
  template <class T>
  static CONVOY_INLINE T apply(T a, T b) {
    return a * b;
  }
  // C++ would multiply these as signed ints, which may overflow.
  static CONVOY_INLINE uint16_t apply(uint16_t a, uint16_t b) {
    return static_cast<uint16_t>(uint32_t{a} * b);
  }
  template <class T>
  static CONVOY_INLINE type::Complex<T> apply(type::Complex<T> a, type::Complex<T> b) {
    return {a.real * b.real - a.imaginary * b.imaginary,
            a.real * b.imaginary + a.imaginary * b.real};
  }
};

}  // namespace op
}  // namespace convoy::gpu

// Every loop that combines, as X(op, type). Pairs that give the same bits share one: signed
// integers use the unsigned kernels but for min and max, bitwise ops work on bytes, and a complex
// sum is a real one.
// clang-format off
#define CONVOY_UNSIGNED(X, op) X(op, u8) X(op, u16) X(op, u32) X(op, u64)
#define CONVOY_SIGNED(X, op) X(op, i8) X(op, i16) X(op, i32) X(op, i64)
#define CONVOY_REAL(X, op) \
  X(op, f32) X(op, f64) X(op, f16) X(op, bf16) X(op, scaled_f32) X(op, scaled_f64)
#define CONVOY_PAIRS(X, op) \
  X(op, i16_i32) X(op, i32_i32) X(op, i64_i32) X(op, f32_i32) X(op, f64_i32) X(op, f32_f32) \
  X(op, f64_f64)
#define CONVOY_KERNELS(X) X(copy, u8) CONVOY_REDUCTIONS(X)
#define CONVOY_REDUCTIONS(X) \
  X(band, u8) X(bor, u8) X(bxor, u8) \
  CONVOY_UNSIGNED(X, sum) CONVOY_REAL(X, sum) \
  CONVOY_UNSIGNED(X, prod) CONVOY_REAL(X, prod) X(prod, c32) X(prod, c64) \
  CONVOY_UNSIGNED(X, min) CONVOY_SIGNED(X, min) CONVOY_REAL(X, min) \
  CONVOY_UNSIGNED(X, max) CONVOY_SIGNED(X, max) CONVOY_REAL(X, max) \
  CONVOY_UNSIGNED(X, land) CONVOY_UNSIGNED(X, lor) CONVOY_UNSIGNED(X, lxor) \
  CONVOY_PAIRS(X, minloc) CONVOY_PAIRS(X, maxloc)
// clang-format on

namespace convoy::gpu {

enum class Kernel : uint8_t {
#define CONVOY_NAME(op, type) op##_##type,
  CONVOY_KERNELS(CONVOY_NAME)
#undef CONVOY_NAME
};
constexpr int kKernels = static_cast<int>(Kernel::maxloc_f64_f64) + 1;

}  // namespace convoy::gpu
