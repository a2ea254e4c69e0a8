// Everything here is private to this file or always inlined: the linker must not hand code that was
// compiled for a newer CPU to the rest of the library.
#include "gpu/host/loops.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include <cstring>
#include <type_traits>

#include "gpu/kernels/ops.h"
#include "gpu/kernels/wide.h"

namespace convoy::gpu {
namespace {

#ifdef __AVX2__
constexpr unsigned kVectorBytes = 32;
#else
constexpr unsigned kVectorBytes = 16;
#endif

template <class T>
struct VectorOf {
  typedef T Type __attribute__((vector_size(kVectorBytes)));  // NOLINT(modernize-use-using)
};

template <class T>
T read(const char* address) {
  T value;
  if constexpr (type::Padding<T>::any) {
    value = {read<decltype(T::value)>(address), read<decltype(T::index)>(address + sizeof(T) / 2)};
  } else {
    std::memcpy(&value, address, sizeof value);
  }
  return value;
}

template <class T>
void write(char* address, T value) {
  if constexpr (type::Padding<T>::any) {
    write(address, value.value);
    write(address + sizeof(T) / 2, value.index);
  } else {
    std::memcpy(address, &value, sizeof value);
  }
}

// Spares the reading of lines that are about to be overwritten.
template <class T>
void stream(char* address, const T& value) {
#ifdef __x86_64__
  if constexpr (sizeof(T) >= sizeof(__m128i) && !type::Padding<T>::any) {
    for (unsigned at = 0; at < sizeof(T); at += sizeof(__m128i)) {
      _mm_stream_si128(
          reinterpret_cast<__m128i*>(address + at),
          _mm_loadu_si128(reinterpret_cast<const __m128i*>(&value) + at / sizeof(__m128i)));
    }
    return;
  }
#endif
  write(address, value);
}

// Handles as many groups of `Count` units as fit from byte `at` on, and returns where they end.
template <class Op, class Unit, unsigned Count>
uint64_t sweep(const HostPiece& piece, uint64_t at) {
  char* const* operands = piece.operands;
  const auto [bytes, first_operand, sources, destinations] = piece.shape;
  const uint64_t streamed = piece.streamed;
  for (; at + Count * sizeof(Unit) <= bytes; at += Count * sizeof(Unit)) {
    Unit result[Count];
    const char* first = operands[0] + at;
#pragma GCC unroll 8
    for (unsigned i = 0; i < Count; ++i) result[i] = read<Unit>(first + i * sizeof(Unit));
    for (unsigned s = 1; s < sources; ++s) {
      const char* source = operands[s] + at;
#pragma GCC unroll 8
      for (unsigned i = 0; i < Count; ++i) {
        result[i] = Op::apply(result[i], read<Unit>(source + i * sizeof(Unit)));
      }
    }
    for (unsigned d = 0; d < destinations; ++d) {
      char* destination = operands[sources + d] + at;
      if (Count > 1 && d < 64 && (streamed >> d & 1) != 0) {
#pragma GCC unroll 8
        for (unsigned i = 0; i < Count; ++i) stream(destination + i * sizeof(Unit), result[i]);
        continue;
      }
#pragma GCC unroll 8
      for (unsigned i = 0; i < Count; ++i) write(destination + i * sizeof(Unit), result[i]);
    }
  }
#ifdef __x86_64__
  if (streamed != 0) _mm_sfence();
#endif
  return at;
}

template <class Op, class T, unsigned Count>
uint64_t sweep_widely(const HostPiece& piece, uint64_t at) {
  for (; at + Count * sizeof(T) <= piece.shape.bytes; at += Count * sizeof(T)) {
    combine_widely<Op, T, Count>(
        piece.operands, piece.formats, piece.shape, piece.scaling, at,
        [](const char* address, auto& lanes) { std::memcpy(lanes, address, sizeof lanes); },
        [](char* address, const auto& lanes) { std::memcpy(address, lanes, sizeof lanes); });
  }
  return at;
}

template <class Op, class T>
void combine(const HostPiece& piece) {
  if constexpr (type::WideSize<T>::bytes > 0) {
    sweep_widely<Op, T, 1>(piece, sweep_widely<Op, T, 64>(piece, 0));
  } else if constexpr (std::is_arithmetic_v<T>) {
    sweep<Op, T, 1>(piece, sweep<Op, typename VectorOf<T>::Type, 128 / kVectorBytes>(piece, 0));
  } else {
    sweep<Op, T, 1>(piece, 0);
  }
}

}  // namespace

#define CONVOY_LOOP(O, T) combine<op::O, type::T>,
const HostLoop CONVOY_LOOP_TABLE[] = {CONVOY_KERNELS(CONVOY_LOOP)};

}  // namespace convoy::gpu
