// A packet is two 64-bit words, each with 4 bytes of data and the call's epoch. A word arrives
// whole or not at all, so it needs neither a fence nor a flag.
#pragma once

#include "gpu/kernels/sweep.h"

namespace convoy::gpu {

using Packet = Pack<uint64_t>;
using Payload = Pack<uint32_t, kPayloadBytes>;

CONVOY_KERNEL_PART uint64_t* packet_at(char* inbox, uint64_t at) {
  return reinterpret_cast<uint64_t*>(inbox + 2 * at);
}

template <class Gpu>
CONVOY_KERNEL_PART Payload peek_payload(char* inbox, uint64_t at) {
  const Packet packet = Gpu::peek_pair(packet_at(inbox, at));
  return {{static_cast<uint32_t>(packet[0]), static_cast<uint32_t>(packet[1])}};
}

template <class Gpu>
CONVOY_KERNEL_PART void poke_payload(char* inbox, uint64_t at, Payload payload, uint32_t epoch) {
  const uint64_t tag = uint64_t{epoch} << 32U;
  Gpu::poke_pair(packet_at(inbox, at), Packet{{tag | payload[0], tag | payload[1]}});
}

// Sets `missing` unless every source's packets have arrived.
template <class Gpu>
CONVOY_KERNEL_PART void poll_packets(const Team& team, const Stretch& s, uint32_t epoch,
                                     bool& missing) {
  each_unit<Gpu, kPayloadBytes, 1>(team, s.begin, s.end, [&](uint64_t at) {
    CONVOY_ROLLED
    for (unsigned first = 0; first < s.sources && !missing; first += kInFlight) {
      Packet packets[kInFlight];
      CONVOY_UNROLL
      for (unsigned i = 0; i < kInFlight; ++i) {
        packets[i] = {{uint64_t{epoch} << 32U, uint64_t{epoch} << 32U}};
        if (first + i < s.sources && s.formats[first + i] == Format::packets)
          packets[i] = Gpu::peek_pair(packet_at(s.operands[first + i], at));
      }
      CONVOY_UNROLL
      for (const Packet& packet : packets)
        missing |= packet[0] >> 32U != epoch || packet[1] >> 32U != epoch;
    }
  });
}

// These two are for the program's data, which may start and end anywhere.
template <class Gpu>
CONVOY_KERNEL_PART Payload load_payload(const char* address, unsigned bytes) {
  if (bytes == kPayloadBytes && reinterpret_cast<uint64_t>(address) % sizeof(uint32_t) == 0) {
    return {{Gpu::template load<uint32_t>(address),
             Gpu::template load<uint32_t>(address + sizeof(uint32_t))}};
  }
  uint64_t data = 0;
  CONVOY_ROLLED
  for (unsigned i = 0; i < bytes; ++i)
    data |= uint64_t{Gpu::template load<uint8_t>(address + i)} << 8 * i;
  return type::same_bits<Payload>(data);
}

template <class Gpu>
CONVOY_KERNEL_PART void store_payload(char* address, unsigned bytes, Payload payload) {
  if (bytes == kPayloadBytes && reinterpret_cast<uint64_t>(address) % sizeof(uint32_t) == 0) {
    Gpu::store(address, payload[0]);
    return Gpu::store(address + sizeof(uint32_t), payload[1]);
  }
  const auto data = type::same_bits<uint64_t>(payload);
  CONVOY_ROLLED
  for (unsigned i = 0; i < bytes; ++i) Gpu::store(address + i, static_cast<uint8_t>(data >> 8 * i));
}

// Returns work(an element) if the kernel's numbers have a wide form.
template <class Result, class Work>
CONVOY_KERNEL_PART Result if_wide(Kernel kernel, const Work& work, Result otherwise) {
  switch (kernel) {
#define CONVOY_WIDE(T)   \
  case Kernel::sum_##T:  \
  case Kernel::prod_##T: \
  case Kernel::min_##T:  \
  case Kernel::max_##T:  \
    return work(type::T{});
    CONVOY_WIDE(f16)
    CONVOY_WIDE(bf16)
    CONVOY_WIDE(scaled_f32)
    CONVOY_WIDE(scaled_f64)
#undef CONVOY_WIDE
    default:
      return otherwise;
  }
}

// While they are combined, a payload's elements are the first lanes of Words, in their wide form.
CONVOY_KERNEL_PART Words widen(Kernel kernel, Payload payload) {
  const auto work = [&](auto element) {
    const auto stored = type::same_bits<Pack<decltype(element), kPayloadBytes>>(payload);
    Pack<typename decltype(element)::Wide> wide{};
    CONVOY_UNROLL
    for (unsigned i = 0; i < kPayloadBytes / sizeof element; ++i) wide.set(i, stored[i].widen());
    return type::same_bits<Words>(wide);
  };
  return if_wide(kernel, work, Words{{payload[0], payload[1]}});
}

CONVOY_KERNEL_PART Payload finish(Kernel kernel, Words lanes, const Scaling& scaling) {
  const auto work = [&](auto element) {
    using T = decltype(element);
    using Wide = typename T::Wide;
    const auto wide = type::same_bits<Pack<Wide>>(lanes);
    Pack<T, kPayloadBytes> stored{};
    CONVOY_UNROLL
    for (unsigned i = 0; i < kPayloadBytes / sizeof element; ++i) {
      Wide scaled = wide[i] * static_cast<Wide>(scaling.factor);
      if (scaling.divisor != 1) scaled /= static_cast<Wide>(scaling.divisor);
      stored.set(i, T::narrow(scaled));
    }
    return type::same_bits<Payload>(stored);
  };
  return if_wide(kernel, work, Payload{{lanes[0], lanes[1]}});
}

template <class Op, class T>
CONVOY_KERNEL_PART Words apply_to_payload(Words a, Words b) {
  if constexpr (sizeof(T) > kPayloadBytes || type::Padding<T>::any) {
    return a;
  } else {
    using Lanes = Pack<typename type::WideForm<T>::Type>;
    Lanes result{};
    CONVOY_UNROLL
    for (unsigned i = 0; i < kPayloadBytes / sizeof(T); ++i)
      result.set(i, Op::apply(type::same_bits<Lanes>(a)[i], type::same_bits<Lanes>(b)[i]));
    return type::same_bits<Words>(result);
  }
}

CONVOY_KERNEL_PART Words apply_to_payload(Kernel kernel, Words a, Words b) {
  switch (kernel) {
#define CONVOY_CASE(O, T) \
  case Kernel::O##_##T:   \
    return apply_to_payload<op::O, type::T>(a, b);
    CONVOY_REDUCTIONS(CONVOY_CASE)
#undef CONVOY_CASE
    default:
      return a;
  }
}

template <class Gpu>
CONVOY_KERNEL_PART Payload fetch_payload(const Stretch& s, unsigned source, uint64_t at,
                                         unsigned bytes) {
  if (s.formats[source] != Format::packets)
    return load_payload<Gpu>(s.operands[source] + at, bytes);
  return peek_payload<Gpu>(s.operands[source], at);
}

// Combines in registers, and sends the result on in the same pass. Any operand may be packets,
// which must have arrived: a sum in place could not be taken again.
template <class Gpu>
CONVOY_KERNEL_PART void combine_packets(Kernel kernel, const Team& team, const Stretch& s,
                                        const Scaling& scaling, uint32_t epoch) {
  each_unit<Gpu, kPayloadBytes, 1>(team, s.begin, s.end, [&](uint64_t at) {
    const auto bytes =
        static_cast<unsigned>(s.end - at < kPayloadBytes ? s.end - at : kPayloadBytes);
    Words result{};
    Payload loaded[kInFlight] = {};
    CONVOY_ROLLED
    for (unsigned source = 0; source < s.sources; ++source) {
      if (source % kInFlight == 0) {
        CONVOY_UNROLL
        for (unsigned i = 0; i < kInFlight; ++i) {
          if (source + i < s.sources) loaded[i] = fetch_payload<Gpu>(s, source + i, at, bytes);
        }
      }
      const Words next = widen(kernel, loaded[0]);
      result = source == 0 ? next : apply_to_payload(kernel, result, next);
      // Indexing by `source` would take them out of the registers.
      CONVOY_UNROLL
      for (unsigned i = 1; i < kInFlight; ++i) loaded[i - 1] = loaded[i];
    }
    const Payload payload = finish(kernel, result, scaling);
    CONVOY_ROLLED
    for (unsigned d = s.sources; d < s.sources + s.destinations; ++d) {
      if (s.formats[d] == Format::packets) {
        poke_payload<Gpu>(s.operands[d], at, payload, epoch);
      } else {
        store_payload<Gpu>(s.operands[d] + at, bytes, payload);
      }
    }
  });
}

}  // namespace convoy::gpu
