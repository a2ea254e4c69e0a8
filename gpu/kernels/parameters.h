// What the host hands to the kernels. Each batch travels as one kernel parameter, or by its
// address.
#pragma once

#include <cstdint>

#include "gpu/kernels/ops.h"

namespace convoy::gpu {

constexpr unsigned kThreadsPerBlock = 512;
// With four loads in flight for each thread, these fill the links, and leave the rest of the GPU to
// the program.
constexpr unsigned kMaxBlocks = 64;
constexpr unsigned kWidestAccess = 16;

// Combines its sources in order, and writes the result to each destination.
struct Piece {
  uint64_t bytes;
  uint32_t first;  // among the operands: the sources, then the destinations
  uint16_t sources;
  uint16_t destinations;
};

// How an operand holds its data. Some numbers have a wide form (halves.h), but a piece's bytes are
// of the stored form.
enum class Format : uint8_t {
  stored,
  wide,
  finished,  // a destination in the stored form, which gets the result after scaling
  packets,   // only in convoy_run (ll.h)
};
// What a packet carries, which is half of its size.
constexpr unsigned kPayloadBytes = 8;

template <class Real>
struct ScalingIn {
  Real factor = 1;
  Real divisor = 1;
};

// One double in an image is enough for a GPU without them to refuse all of it.
#ifdef CONVOY_WITHOUT_FP64
constexpr bool kWithFp64 = false;
using Scaling = ScalingIn<float>;
#else
constexpr bool kWithFp64 = true;
using Scaling = ScalingIn<double>;
#endif

struct CombineBatch {
  static constexpr unsigned kPieces = 32;
  static constexpr unsigned kOperands = 264;

  Piece pieces[kPieces];
  char* operands[kOperands];
  Format formats[kOperands];
  // A GPU without fp64 has floats in its first half.
  alignas(16) Scaling scaling;
  alignas(16) uint32_t count;  // of the pieces
  Kernel kernel;
};

// A node in the tree that describes a datatype: `count` repetitions, `stride` apart, of either one
// run of bytes or a sequence of children.
struct LayoutNode {
  int64_t offset;   // in memory, from the parent's repetition
  uint64_t packed;  // the data bytes before this node in the parent's repetition
  uint64_t bytes;   // of data in one repetition
  uint64_t count;
  int64_t stride;
  uint32_t first;  // child, in the table
  uint32_t children;

  // In a list, the children all have the shape of the first, and differ only in their place and
  // length. Those take a word each among the layout's lists: first all offsets, and then, unless
  // the lengths are equal, the data bytes before each child.
  uint32_t unit = 0;  // bytes that a word counts in; 0 if this is no list
  uint32_t list = 0;  // the first word
  uint64_t equal_bytes = 0;

  // UINT64_MAX divided by `bytes`, and by `equal_bytes`.
  uint64_t reciprocal = 0;
  uint64_t equal_reciprocal = 0;
};

struct MoveEnd {
  char* address;
  const LayoutNode* table;  // its root comes first; null for contiguous memory
  const uint32_t* lists;
  uint64_t packed;  // the data bytes to skip
};

// A copy whose ends may have gaps.
struct Move {
  MoveEnd to;
  MoveEnd from;
  uint64_t bytes;
  uint64_t grain;  // a power of two that divides every address and length
};

// For an image without fp64, which reads the scaling as floats.
inline void narrow_scaling(CombineBatch& batch) {
  const ScalingIn<float> narrow{static_cast<float>(batch.scaling.factor),
                                static_cast<float>(batch.scaling.divisor)};
  __builtin_memcpy(static_cast<void*>(&batch.scaling), &narrow, sizeof narrow);
}

struct MoveBatch {
  static constexpr unsigned kMoves = 32;

  Move moves[kMoves];
  uint32_t count;
};

// Older drivers take no more as parameters.
constexpr unsigned kMaxBatchBytes = 4096;
static_assert(sizeof(CombineBatch) <= kMaxBatchBytes && sizeof(MoveBatch) <= kMaxBatchBytes);

}  // namespace convoy::gpu
