// Everything here is private to this file or always inlined: the linker must not hand code that was
// compiled for a newer CPU to the rest of the library.
#include "gpu/host/loops.h"

#ifdef __x86_64__
#include <immintrin.h>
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
  // NOLINTBEGIN(modernize-use-using)
  typedef T Type __attribute__((vector_size(kVectorBytes)));
  typedef T Loose __attribute__((vector_size(kVectorBytes), aligned(1), may_alias));
  // NOLINTEND(modernize-use-using)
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

// Spares the reading of lines that are about to be overwritten. It needs 16-byte alignment only.
template <class Vector>
void stream(char* address, Vector value) {
#if defined(__AVX2__)
  const auto bits = reinterpret_cast<__m256i>(value);
  _mm_stream_si128(reinterpret_cast<__m128i*>(address), _mm256_castsi256_si128(bits));
  _mm_stream_si128(reinterpret_cast<__m128i*>(address) + 1, _mm256_extracti128_si256(bits, 1));
#elif defined(__x86_64__)
  _mm_stream_si128(reinterpret_cast<__m128i*>(address), reinterpret_cast<__m128i>(value));
#else
  write(address, value);
#endif
}

// Handles as many groups of vectors as fit, and returns where they end. Nothing here may spill: a
// store to the stack takes a place in the queue that could have hidden a cache miss.
template <class Op, class T>
__attribute__((always_inline)) inline uint64_t sweep_vectors(const HostPiece& piece,
                                                             char* const* operands,
                                                             unsigned sources,
                                                             unsigned destinations) {
  using Vector = typename VectorOf<T>::Type;
  using Loose = typename VectorOf<T>::Loose;
  const uint64_t bytes = piece.shape.bytes;
  const uint64_t streamed = piece.streamed;
  uint64_t at = 0;
  for (; at + 4 * sizeof(Vector) <= bytes; at += 4 * sizeof(Vector)) {
    const auto* source = reinterpret_cast<const Loose*>(operands[0] + at);
    Vector a = source[0];
    Vector b = source[1];
    Vector c = source[2];
    Vector d = source[3];
    for (unsigned s = 1; s < sources; ++s) {
      source = reinterpret_cast<const Loose*>(operands[s] + at);
      a = Op::apply(a, Vector{source[0]});
      b = Op::apply(b, Vector{source[1]});
      c = Op::apply(c, Vector{source[2]});
      d = Op::apply(d, Vector{source[3]});
    }
    uint64_t streams = streamed;
#pragma GCC unroll 2
    for (unsigned i = 0; i < destinations; ++i, streams >>= 1U) {
      char* address = operands[sources + i] + at;
      if ((streams & 1U) != 0) {
        stream(address, a);
        stream(address + sizeof a, b);
        stream(address + 2 * sizeof a, c);
        stream(address + 3 * sizeof a, d);
      } else {
        auto* destination = reinterpret_cast<Loose*>(address);
        destination[0] = a;
        destination[1] = b;
        destination[2] = c;
        destination[3] = d;
      }
    }
  }
#ifdef __x86_64__
  if (streamed != 0) _mm_sfence();
#endif
  return at;
}

template <class Op, class T, unsigned Sources, unsigned Destinations>
uint64_t sweep_few(const HostPiece& piece) {
  char* operands[Sources + Destinations];
#pragma GCC unroll 4
  for (unsigned i = 0; i < Sources + Destinations; ++i) operands[i] = piece.operands[i];
  return sweep_vectors<Op, T>(piece, operands, Sources, Destinations);
}

// Copies, and the steps of rings and trees, have so few operands that all fit in registers.
template <class Op, class T>
uint64_t sweep_any(const HostPiece& piece) {
  constexpr unsigned kUsualSources = std::is_same_v<Op, op::copy> ? 1 : 2;
  const auto [bytes, first_operand, sources, destinations] = piece.shape;
  if (sources == kUsualSources && destinations == 1)
    return sweep_few<Op, T, kUsualSources, 1>(piece);
  if (sources == kUsualSources && destinations == 2)
    return sweep_few<Op, T, kUsualSources, 2>(piece);
  return sweep_vectors<Op, T>(piece, piece.operands, sources, destinations);
}

// One element at a time, from byte `at` on.
template <class Op, class T>
void sweep(const HostPiece& piece, uint64_t at) {
  char* const* operands = piece.operands;
  const auto [bytes, first_operand, sources, destinations] = piece.shape;
  for (; at + sizeof(T) <= bytes; at += sizeof(T)) {
    T result = read<T>(operands[0] + at);
    for (unsigned s = 1; s < sources; ++s) result = Op::apply(result, read<T>(operands[s] + at));
    for (unsigned d = 0; d < destinations; ++d) write(operands[sources + d] + at, result);
  }
}

template <class Op, class T, unsigned Count>
uint64_t sweep_widely(const HostPiece& piece, uint64_t at) {
  struct Lanes {
    T operator[](unsigned lane) const { return lanes[lane]; }
    T lanes[Count];
  };
  for (; at + Count * sizeof(T) <= piece.shape.bytes; at += Count * sizeof(T)) {
    combine_widely<T, Count, 1>(
        Op{}, piece.operands, piece.formats, piece.shape.sources, piece.shape.destinations,
        piece.scaling, at, [](const char* address) { return read<Lanes>(address); },
        [](const char* address, auto& lanes) { std::memcpy(lanes, address, sizeof lanes); },
        [](char* address, const auto& lanes) { std::memcpy(address, lanes, sizeof lanes); });
  }
  return at;
}

template <class Op, class T>
void combine(const HostPiece& piece) {
  if constexpr (type::WideForm<T>::bytes > 0) {
    sweep_widely<Op, T, 1>(piece, sweep_widely<Op, T, 64>(piece, 0));
  } else if constexpr (std::is_arithmetic_v<T>) {
    sweep<Op, T>(piece, sweep_any<Op, T>(piece));
  } else {
    sweep<Op, T>(piece, 0);
  }
}

}  // namespace

#define CONVOY_LOOP(O, T) combine<op::O, type::T>,
const HostLoop CONVOY_LOOP_TABLE[] = {CONVOY_KERNELS(CONVOY_LOOP)};

}  // namespace convoy::gpu
