// A packet is a 64-bit word with 4 bytes of data and the call's epoch. It arrives whole or not at
// all, so it needs neither a fence nor a flag.
#pragma once

#include "gpu/kernels/sweep.h"

namespace convoy::gpu {

constexpr uint64_t kPacketData = 4;

CONVOY_KERNEL_PART uint64_t* packet_at(char* inbox, uint64_t at) {
  return reinterpret_cast<uint64_t*>(inbox + 2 * at);
}

// From the one source, which may start and end anywhere.
template <class Gpu>
CONVOY_KERNEL_PART void send_packets(const Team& team, const Stretch& s, uint32_t epoch) {
  const bool aligned = reinterpret_cast<uint64_t>(s.operands[0]) % kPacketData == 0;
  each_unit<Gpu, kPacketData, 1>(team, s.begin, s.end, [&](uint64_t at) {
    uint32_t data = 0;
    if (aligned && at + kPacketData <= s.end) {
      data = Gpu::template load<uint32_t>(s.operands[0] + at);
    } else {
      CONVOY_UNROLL
      for (unsigned i = 0; i < kPacketData; ++i) {
        if (at + i >= s.end) continue;
        data |= uint32_t{Gpu::template load<uint8_t>(s.operands[0] + at + i)} << 8 * i;
      }
    }
    CONVOY_ROLLED
    for (unsigned d = 1; d <= s.destinations; ++d) {
      Gpu::poke(packet_at(s.operands[d], at), uint64_t{epoch} << 32U | data);
    }
  });
}

// Into scratch, which has room for a whole last word. It may be repeated until none is `missing`.
template <class Gpu>
CONVOY_KERNEL_PART void unpack_packets(const Team& team, const Stretch& s, uint32_t epoch,
                                       bool& missing) {
  each_unit<Gpu, kPacketData, kInFlight>(team, s.begin, s.end, [&](uint64_t at) {
    uint64_t packets[kInFlight] = {};
    CONVOY_UNROLL
    for (unsigned i = 0; i < kInFlight; ++i) {
      const uint64_t place = at + kPacketData * kWarp * i;
      if (place < s.end) packets[i] = Gpu::peek(packet_at(s.operands[0], place));
    }
    CONVOY_UNROLL
    for (unsigned i = 0; i < kInFlight; ++i) {
      const uint64_t place = at + kPacketData * kWarp * i;
      if (packets[i] >> 32U == epoch) {
        Gpu::store(s.operands[1] + place, static_cast<uint32_t>(packets[i]));
      } else if (place < s.end) {
        missing = true;
      }
    }
  });
}

}  // namespace convoy::gpu
