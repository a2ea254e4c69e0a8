// Copies data with gaps inside a kernel that waits. All cases share one short loop, since registers
// are scarce there.
#pragma once

#include "gpu/kernels/ll.h"
#include "gpu/kernels/move.h"

namespace convoy::gpu {

template <class Gpu>
CONVOY_KERNEL_PART uint64_t load_grain(const char* address, unsigned grain) {
  if (grain >= sizeof(uint64_t)) return Gpu::template load<uint64_t>(address);
  if (grain == sizeof(uint32_t)) return Gpu::template load<uint32_t>(address);
  if (grain == sizeof(uint16_t)) return Gpu::template load<uint16_t>(address);
  return Gpu::template load<uint8_t>(address);
}

template <class Gpu>
CONVOY_KERNEL_PART void store_grain(char* address, unsigned grain, uint64_t data) {
  if (grain >= sizeof(uint64_t)) return Gpu::store(address, data);
  if (grain == sizeof(uint32_t)) return Gpu::store(address, static_cast<uint32_t>(data));
  if (grain == sizeof(uint16_t)) return Gpu::store(address, static_cast<uint16_t>(data));
  Gpu::store(address, static_cast<uint8_t>(data));
}

// For a stretch with one source. end_of(i) gives the MoveEnd of an operand that is not packets.
template <class Gpu, class EndOf>
CONVOY_KERNEL_PART void copy_with_gaps(const Team& team, const Stretch& s, unsigned grain,
                                       uint32_t epoch, const EndOf& end_of) {
  each_unit<Gpu, kPayloadBytes, 1>(team, s.begin, s.end, [&](uint64_t at) {
    uint64_t data = 0;
    CONVOY_ROLLED
    for (unsigned i = 0; i <= s.destinations; ++i) {
      if (s.formats != nullptr && s.formats[i] == Format::packets) {
        if (i == 0) data = type::same_bits<uint64_t>(peek_payload<Gpu>(s.operands[i], at));
        if (i > 0) poke_payload<Gpu>(s.operands[i], at, type::same_bits<Payload>(data), epoch);
        continue;
      }
      CONVOY_ROLLED
      for (unsigned done = 0; done < kPayloadBytes && at + done < s.end; done += grain) {
        char* address = address_of<Gpu>(end_of(i), at + done);
        if (i == 0) data |= load_grain<Gpu>(address, grain) << 8 * done;
        if (i > 0) store_grain<Gpu>(address, grain, data >> 8 * done);
      }
    }
  });
}

}  // namespace convoy::gpu
