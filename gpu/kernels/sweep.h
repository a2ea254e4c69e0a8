// The loops over contiguous data that are compiled for one op and one type.
#pragma once

#include "gpu/kernels/ops.h"
#include "gpu/kernels/team.h"

namespace convoy::gpu {

// A range of a piece's bytes.
struct Stretch {
  char* const* operands;
  const Format* formats;
  unsigned sources;
  unsigned destinations;
  uint64_t begin;
  uint64_t end;

  // Of every address.
  CONVOY_KERNEL_PART unsigned low_bits() const {
    unsigned bits = 0;
    CONVOY_ROLLED
    for (unsigned i = 0; i < sources + destinations; ++i) {
      bits |= static_cast<unsigned>(reinterpret_cast<uint64_t>(operands[i]));
    }
    return bits;
  }
  CONVOY_KERNEL_PART uint64_t end_of_whole(uint64_t unit) const {
    return begin + (end - begin) / unit * unit;
  }
};

template <class Op, class T>
CONVOY_KERNEL_PART T apply(T a, T b) {
  return Op::apply(a, b);
}

template <class Op, class T>
CONVOY_KERNEL_PART Pack<T> apply(Pack<T> a, Pack<T> b) {
  Pack<T> result{};
  CONVOY_UNROLL
  for (unsigned i = 0; i < Pack<T>::kLanes; ++i) result.set(i, Op::apply(a[i], b[i]));
  return result;
}

template <class Gpu, class T>
CONVOY_KERNEL_PART T read(const char* address) {
  if constexpr (type::Padding<T>::any) {
    return {Gpu::template load<decltype(T::value)>(address),
            Gpu::template load<decltype(T::index)>(address + sizeof(T) / 2)};
  } else {
    return Gpu::template load<T>(address);
  }
}

template <class Gpu, class T>
CONVOY_KERNEL_PART void write(char* address, T element) {
  if constexpr (type::Padding<T>::any) {
    Gpu::store(address, element.value);
    Gpu::store(address + sizeof(T) / 2, element.index);
  } else {
    Gpu::store(address, element);
  }
}

// Takes as many whole units as fit off the front of the stretch. The loads in flight are of `Units`
// units of each source, and of as many sources as that leaves room for.
template <class Gpu, class Op, class Unit, unsigned Units>
CONVOY_KERNEL_PART void sweep(const Team& team, Stretch& s) {
  constexpr unsigned kSources = kInFlight / Units;
  constexpr uint64_t kApart = kWarp * sizeof(Unit);
  const uint64_t end = s.end_of_whole(sizeof(Unit));
  each_unit<Gpu, sizeof(Unit), Units>(team, s.begin, end, [&](uint64_t at) {
    Unit result[Units] = {};
    CONVOY_ROLLED
    for (unsigned first = 0; first < (Units > 1 ? kSources : s.sources); first += kSources) {
      Unit loaded[kInFlight] = {};
      CONVOY_UNROLL
      for (unsigned i = 0; i < kInFlight; ++i) {
        const unsigned source = first + i / Units;
        const uint64_t place = at + i % Units * kApart;
        if (Units > 1 ? place < end : source < s.sources) {
          loaded[i] = read<Gpu, Unit>(s.operands[source] + place);
        }
      }
      CONVOY_UNROLL
      for (unsigned i = 0; i < kInFlight; ++i) {
        const unsigned source = first + i / Units;
        if (source == 0) {
          result[i % Units] = loaded[i];
        } else if (Units > 1 || source < s.sources) {
          result[i % Units] = apply<Op>(result[i % Units], loaded[i]);
        }
      }
    }
    CONVOY_ROLLED
    for (unsigned d = 0; d < s.destinations; ++d) {
      CONVOY_UNROLL
      for (unsigned i = 0; i < Units; ++i) {
        const uint64_t place = at + i * kApart;
        if (place < end) write<Gpu>(s.operands[s.sources + d] + place, result[i]);
      }
    }
  });
  s.begin = end;
}

template <class Gpu>
CONVOY_KERNEL_PART void copy(const Team& team, Stretch s) {
  const unsigned bits = s.low_bits();
  if (bits % kWidestAccess == 0) {
    sweep<Gpu, op::copy, Words, kInFlight>(team, s);
  }
  if (bits % 4 == 0) sweep<Gpu, op::copy, uint32_t, kInFlight>(team, s);
  sweep<Gpu, op::copy, uint8_t, kInFlight>(team, s);
}

template <class Gpu, class T, unsigned Count>
CONVOY_KERNEL_PART void load_lanes(const char* address, T (&lanes)[Count]) {
  constexpr unsigned kAtOnce = Count == 1 ? 1 : kWidestAccess / sizeof(T);
  CONVOY_UNROLL
  for (unsigned i = 0; i < Count; i += kAtOnce) {
    const auto pack = Gpu::template load<Pack<T, kAtOnce * sizeof(T)>>(address + i * sizeof(T));
    CONVOY_UNROLL
    for (unsigned k = 0; k < kAtOnce; ++k) lanes[i + k] = pack[k];
  }
}

template <class Gpu, class T, unsigned Count>
CONVOY_KERNEL_PART void store_lanes(char* address, const T (&lanes)[Count]) {
  constexpr unsigned kAtOnce = Count == 1 ? 1 : kWidestAccess / sizeof(T);
  CONVOY_UNROLL
  for (unsigned i = 0; i < Count; i += kAtOnce) {
    Pack<T, kAtOnce * sizeof(T)> pack{};
    CONVOY_UNROLL
    for (unsigned k = 0; k < kAtOnce; ++k) pack.set(k, lanes[i + k]);
    Gpu::store(address + i * sizeof(T), pack);
  }
}

template <class Gpu, class T, unsigned Count, class Op>
CONVOY_KERNEL_PART void sweep_widely(Op op, const Team& team, Stretch& s, const Scaling& scaling) {
  using Stored = Pack<T, Count * sizeof(T)>;
  const uint64_t end = s.end_of_whole(sizeof(Stored));
  each_unit<Gpu, sizeof(Stored), 1>(team, s.begin, end, [&](uint64_t at) {
    combine_widely<T, Count, Count == 1 ? 1 : kInFlight>(
        op, s.operands, s.formats, s.sources, s.destinations, scaling, at,
        [](const char* address) { return Gpu::template load<Stored>(address); },
        [](const char* address, auto& lanes) { load_lanes<Gpu>(address, lanes); },
        [](char* address, const auto& lanes) { store_lanes<Gpu>(address, lanes); });
  });
  s.begin = end;
}

}  // namespace convoy::gpu
