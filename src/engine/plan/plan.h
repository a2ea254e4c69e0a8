#pragma once

#include "coll/algorithm.h"
#include "gpu/kernel.h"
#include "gpu/kernels/parameters.h"

namespace convoy::engine {

// How a reduction's numbers lie in scratch.
struct Encoding {
  bool partial = false;  // not yet scaled, as some are partial results
  uint64_t stretch = 1;  // bytes there for each byte of the program's: more if in their wide form
};

// What one rank does for a call. It holds no address, so it serves any buffers and any executor,
// and it never changes while anybody holds it.
struct Plan {
  coll::Problem problem;
  coll::Choice choice;
  Encoding encoding;
  coll::Schedule schedule;

  // Of a piece's operand, if the numbers have a wide form. A result is scaled and rounded once.
  gpu::Format format_of(const coll::Piece& piece, uint32_t operand) const {
    using gpu::Format;
    if (!encoding.partial)
      return operand >= piece.sources && piece.sources > 1 ? Format::finished : Format::stored;
    const coll::Space space = schedule.operands[piece.first + operand].space;
    if (space == coll::Space::input) return Format::stored;
    if (space == coll::Space::output) return Format::finished;
    return encoding.stretch > 1 ? Format::wide : Format::stored;
  }
  bool is_plain_copy(const coll::Piece& piece, gpu::Kernel kernel) const {
    return piece.sources == 1 && !encoding.partial && !traits(kernel).padded;
  }
};

}  // namespace convoy::engine
