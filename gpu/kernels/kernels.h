// The bodies of the GPU kernels. The template parameter Gpu supplies what differs between vendors:
//   item()     which piece or move this block works on (neighbouring blocks take different ones,
//              so that all links are busy at once)
//   thread()   this thread's number among those of its item
//   threads()  how many those are
//   load<T>(address), store(address, value)
// No kernel waits for anything.
#pragma once

#include "gpu/kernels/ops.h"
#include "gpu/kernels/parameters.h"
#include "gpu/kernels/wide.h"

namespace convoy::gpu {

// Elements that are moved in one access.
template <class T, unsigned Bytes>
struct alignas(Bytes) Pack {
  T lanes[Bytes / sizeof(T)];
};

template <class Op, class T>
CONVOY_KERNEL_PART T apply(T a, T b) {
  return Op::apply(a, b);
}

template <class Op, class T, unsigned Bytes>
CONVOY_KERNEL_PART Pack<T, Bytes> apply(Pack<T, Bytes> a, Pack<T, Bytes> b) {
  CONVOY_UNROLL
  for (unsigned i = 0; i < Bytes / sizeof(T); ++i) a.lanes[i] = Op::apply(a.lanes[i], b.lanes[i]);
  return a;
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

// Handles as many whole units as fit from byte `start` on, and returns where they end.
template <class Gpu, class Op, class Unit>
CONVOY_KERNEL_PART uint64_t sweep(const CombineBatch& batch, const Piece& piece, uint64_t start) {
  // Loads from peers take microseconds, so several are issued before any is used.
  constexpr unsigned kInFlight = 4;
  const uint64_t end = start + (piece.bytes - start) / sizeof(Unit) * sizeof(Unit);
  const uint32_t sources_end = piece.first + piece.sources;
  for (uint64_t at = start + Gpu::thread() * sizeof(Unit); at < end;
       at += Gpu::threads() * sizeof(Unit)) {
    Unit result = read<Gpu, Unit>(batch.operands[piece.first] + at);
    for (uint32_t source = piece.first + 1; source < sources_end; source += kInFlight) {
      Unit loaded[kInFlight] = {};
      CONVOY_UNROLL
      for (unsigned i = 0; i < kInFlight; ++i) {
        if (source + i < sources_end) loaded[i] = read<Gpu, Unit>(batch.operands[source + i] + at);
      }
      CONVOY_UNROLL
      for (unsigned i = 0; i < kInFlight; ++i) {
        if (source + i < sources_end) result = apply<Op>(result, loaded[i]);
      }
    }
    for (uint32_t i = 0; i < piece.destinations; ++i) {
      write<Gpu>(batch.operands[sources_end + i] + at, result);
    }
  }
  return end;
}

template <class Gpu, class T, unsigned Count>
CONVOY_KERNEL_PART void load_lanes(const char* address, T (&lanes)[Count]) {
  constexpr unsigned kAtOnce = Count == 1 ? 1 : kWidestAccess / sizeof(T);
  CONVOY_UNROLL
  for (unsigned i = 0; i < Count; i += kAtOnce) {
    const auto pack = Gpu::template load<Pack<T, kAtOnce * sizeof(T)>>(address + i * sizeof(T));
    CONVOY_UNROLL
    for (unsigned k = 0; k < kAtOnce; ++k) lanes[i + k] = pack.lanes[k];
  }
}

template <class Gpu, class T, unsigned Count>
CONVOY_KERNEL_PART void store_lanes(char* address, const T (&lanes)[Count]) {
  constexpr unsigned kAtOnce = Count == 1 ? 1 : kWidestAccess / sizeof(T);
  CONVOY_UNROLL
  for (unsigned i = 0; i < Count; i += kAtOnce) {
    Pack<T, kAtOnce * sizeof(T)> pack;
    CONVOY_UNROLL
    for (unsigned k = 0; k < kAtOnce; ++k) pack.lanes[k] = lanes[i + k];
    Gpu::store(address + i * sizeof(T), pack);
  }
}

template <class Gpu, class Op, class T, unsigned Count>
CONVOY_KERNEL_PART uint64_t sweep_widely(const CombineBatch& batch, const Piece& piece,
                                         uint64_t start) {
  constexpr uint64_t kUnit = Count * sizeof(T);
  const uint64_t end = start + (piece.bytes - start) / kUnit * kUnit;
  for (uint64_t at = start + Gpu::thread() * kUnit; at < end; at += Gpu::threads() * kUnit) {
    combine_widely<Op, T, Count>(
        &batch.operands[piece.first], &batch.formats[piece.first], piece, batch.scaling, at,
        [](const char* address, auto& lanes) { load_lanes<Gpu>(address, lanes); },
        [](char* address, const auto& lanes) { store_lanes<Gpu>(address, lanes); });
  }
  return end;
}

template <class Gpu, class Op, class T>
CONVOY_KERNEL_PART void combine(const CombineBatch& batch) {
  const Piece piece = batch.pieces[Gpu::item()];
  uint64_t address_bits = 0;
  for (uint32_t i = 0; i < uint32_t{piece.sources} + piece.destinations; ++i) {
    address_bits |= reinterpret_cast<uint64_t>(batch.operands[piece.first + i]);
  }
  uint64_t done = 0;
  if constexpr (type::WideSize<T>::bytes > 0) {
    if (address_bits % kWidestAccess == 0) {
      done = sweep_widely<Gpu, Op, T, kWidestAccess / sizeof(T)>(batch, piece, 0);
    }
    sweep_widely<Gpu, Op, T, 1>(batch, piece, done);
  } else {
    if constexpr (!type::Padding<T>::any) {
      if (address_bits % kWidestAccess == 0) {
        done = sweep<Gpu, Op, Pack<T, kWidestAccess>>(batch, piece, 0);
      } else if constexpr (sizeof(T) < 4) {
        if (address_bits % 4 == 0) done = sweep<Gpu, Op, Pack<T, 4>>(batch, piece, 0);
      }
    }
    sweep<Gpu, Op, T>(batch, piece, done);
  }
}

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
    const uint64_t repetition = at / node.bytes;
    at -= repetition * node.bytes;
    address += node.offset + repetition * node.stride;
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
    const uint64_t child =
        node.equal_bytes != 0 ? at / node.equal_bytes : find_child(node.children, at, start_of);
    at -= node.equal_bytes != 0 ? child * node.equal_bytes : start_of(child);
    address += word(child);
    node = node_at(node.first);
  }
}

template <class Gpu, class Unit>
CONVOY_KERNEL_PART void move_units(const Move& move) {
  for (uint64_t at = Gpu::thread() * sizeof(Unit); at < move.bytes;
       at += Gpu::threads() * sizeof(Unit)) {
    Gpu::store(address_of<Gpu>(move.to, at),
               Gpu::template load<Unit>(address_of<Gpu>(move.from, at)));
  }
}

template <class Gpu>
CONVOY_KERNEL_PART void move(const MoveBatch& batch) {
  const Move move = batch.moves[Gpu::item()];
  switch (move.grain) {
    case 16:
      return move_units<Gpu, Pack<uint32_t, 16>>(move);
    case 8:
      return move_units<Gpu, uint64_t>(move);
    case 4:
      return move_units<Gpu, uint32_t>(move);
    case 2:
      return move_units<Gpu, uint16_t>(move);
    default:
      return move_units<Gpu, uint8_t>(move);
  }
}

}  // namespace convoy::gpu
