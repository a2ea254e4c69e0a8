// Copies data with gaps on a GPU.
#pragma once

#include "gpu/kernels/team.h"

namespace convoy::gpu {

// The last of so many children that starts at or before data byte `at`.
template <class Start>
CONVOY_KERNEL_PART uint32_t find_child(uint32_t children, uint64_t at, const Start& start_of) {
  uint32_t child = 0;
  for (uint32_t left = children; left > 1;) {
    const uint32_t half = left / 2;
    if (start_of(child + half) <= at) child += half;
    left -= half;
  }
  return child;
}

// Returns the quotient, and leaves the remainder. A GPU's own division of 64 bits is a long
// routine.
template <class Gpu>
CONVOY_KERNEL_PART uint64_t take_multiples(uint64_t& number, uint64_t divisor,
                                           uint64_t reciprocal) {
  const uint64_t nearly = Gpu::high_product(number, reciprocal);  // at most 1 too few
  number -= nearly * divisor;
  if (number < divisor) return nearly;
  number -= divisor;
  return nearly + 1;
}

// The address of the data byte that is `at` bytes into the move.
template <class Gpu>
CONVOY_KERNEL_PART char* address_of(const MoveEnd& end, uint64_t at) {
  if (end.table == nullptr) return end.address + at;
  const auto node_at = [&](uint32_t index) {
    return Gpu::template load<LayoutNode>(reinterpret_cast<const char*>(end.table + index));
  };
  auto address = reinterpret_cast<uint64_t>(end.address);
  at += end.packed;
  for (LayoutNode node = node_at(0);;) {
    address += node.offset + take_multiples<Gpu>(at, node.bytes, node.reciprocal) * node.stride;
    if (node.children == 0) return reinterpret_cast<char*>(address + at);
    if (node.unit == 0) {
      node = node_at(node.first + find_child(node.children, at, [&](uint32_t child) {
                       return node_at(node.first + child).packed;
                     }));
      at -= node.packed;
      continue;
    }
    const auto word = [&](uint64_t index) {
      const auto* place = reinterpret_cast<const char*>(end.lists + node.list + index);
      return uint64_t{node.unit} * Gpu::template load<uint32_t>(place);
    };
    const auto start_of = [&](uint64_t child) { return word(node.children + child); };
    if (node.equal_bytes != 0) {
      address += word(take_multiples<Gpu>(at, node.equal_bytes, node.equal_reciprocal));
    } else {
      const uint32_t child = find_child(node.children, at, start_of);
      at -= start_of(child);
      address += word(child);
    }
    node = node_at(node.first);
  }
}

template <class Gpu, class Unit>
CONVOY_KERNEL_PART void move_units(const Team& team, const Move& move) {
  each_unit<Gpu, sizeof(Unit), kInFlight>(team, 0, move.bytes, [&](uint64_t at) {
    Unit loaded[kInFlight] = {};
    CONVOY_UNROLL
    for (unsigned i = 0; i < kInFlight; ++i) {
      const uint64_t place = at + sizeof(Unit) * kWarp * i;
      if (place < move.bytes)
        loaded[i] = Gpu::template load<Unit>(address_of<Gpu>(move.from, place));
    }
    CONVOY_UNROLL
    for (unsigned i = 0; i < kInFlight; ++i) {
      const uint64_t place = at + sizeof(Unit) * kWarp * i;
      if (place < move.bytes) Gpu::store(address_of<Gpu>(move.to, place), loaded[i]);
    }
  });
}

// The body of convoy_move.
template <class Gpu>
CONVOY_KERNEL_PART void move(const MoveBatch& batch) {
  CONVOY_ROLLED
  for (unsigned i = 0; i < batch.count; ++i) {
    const Team team = Team::of_grid<Gpu>().turned(i, batch.count);
    const Move& move = batch.moves[i];
    if (move.grain == 16) move_units<Gpu, Words>(team, move);
    if (move.grain == 8) move_units<Gpu, uint64_t>(team, move);
    if (move.grain == 4) move_units<Gpu, uint32_t>(team, move);
    if (move.grain == 2) move_units<Gpu, uint16_t>(team, move);
    if (move.grain == 1) move_units<Gpu, uint8_t>(team, move);
  }
}

}  // namespace convoy::gpu
