// What one rank does for one collective call.
//
// A schedule is a list of steps, run once per round. Its size does not depend on the message's.
// Step s of round k starts when all of these hold:
//   - the rank has started step s-1 of round k, step s of round k-1, and the last step of round
//     k-lanes (a rank's steps take effect in the order in which it starts them);
//   - each of the step's waits is complete in round k;
//   - each of the step's sharers has finished round k-lanes, which used the same scratch.
// A rank is done when its own rounds and those of its borrowers are complete.
//
// Scratch, waits and sharers stay within a node. Between nodes, data goes as messages, from and to
// net slots, which only their owner touches:
//   - a round begins, and all its receives are posted, once the sends of round k-lanes are
//   complete;
//   - a step also waits for its receives, and its sends start when its pieces are complete;
//   - between two ranks, a round's sends and receives match in the order of the schedule.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

namespace convoy::coll {

// Net slots are numbered as the scratch is, and may or may not be the same memory.
// The last two are the buffers of another rank of the node: its only block, or else the one for
// this rank. All ranks have entered the call by then.
enum class Space : uint8_t { input, output, scratch, net, their_input, their_output };

struct Operand {
  Space space;
  int index;  // a block of this rank's input or output, or the rank that owns the memory
  // In a block, where round 0 starts; Schedule::offset_of() gives the later ones.
  // In scratch and in net slots, the place within the round's lane.
  uint64_t offset;
};

// Combines its sources in order, and writes the result to every destination. A destination may
// coincide with a source; otherwise the pieces of a step are independent.
struct Piece {
  uint64_t bytes;  // from the start of round 0 to the end of the block
  uint64_t chunk;  // the most that one round takes
  uint32_t first;  // in Schedule::operands: the sources, then the destinations
  uint32_t sources;
  uint32_t destinations;
};

struct Transfer {
  uint64_t bytes;  // these two as in a piece
  uint64_t chunk;
  uint64_t offset;  // in the net slots
  int rank;
  uint32_t continues;  // the one before at both ends, so that they may go as one message
};

struct Wait {
  int rank;
  uint32_t step;  // its id
};

struct Range {
  uint32_t begin = 0;
  uint32_t end = 0;
};

struct Step {
  uint32_t id;  // rises along the schedule; other ranks wait for it by this number
  Range pieces;
  Range waits;
  Range sharers;  // the other ranks that read the scratch which this step writes
  Range receives;
  Range sends;
};

template <class T>
struct View {
  const T* first;
  const T* last;
  const T* begin() const { return first; }
  const T* end() const { return last; }
};

template <class T>
View<T> view(const std::vector<T>& all, Range range) {
  return {all.data() + range.begin, all.data() + range.end};
}

struct Schedule {
  uint64_t rounds = 0;
  uint64_t lane_bytes = 0;  // the scratch that a round uses; the same on all ranks
  // A block is taken in segments, this far apart, and usually each in one round. Where scratch is
  // short, each part of a segment may be taken in several passes, one chunk at a time.
  // If it is 0, each piece moves on by its own chunk instead.
  uint64_t stride = 0;
  uint64_t passes = 1;
  uint64_t part_bytes = 0;  // these two only if there are several
  uint64_t pass_bytes = 0;
  // A kernel takes the steps in a fixed order. From each of these ids on, they are best a further
  // round behind, since they await an answer from another node. It is the same on all ranks.
  static constexpr uint8_t kNoLag = 255;
  std::array<uint8_t, 2> lag_from = {kNoLag, kNoLag};
  std::vector<Step> steps;
  std::vector<Piece> pieces;
  std::vector<Operand> operands;
  std::vector<Wait> waits;
  std::vector<Transfer> receives;
  std::vector<Transfer> sends;
  std::vector<int> sharers;
  std::vector<int> borrowers;  // the other ranks that read this rank's scratch, or use its buffers

  uint64_t offset_of(uint64_t round) const {
    return passes == 1 ? round * stride : round / passes * stride + round % passes * pass_bytes;
  }
  template <class PieceOrTransfer>
  uint64_t offset_of(const PieceOrTransfer& piece, uint64_t round) const {
    return stride == 0 ? round * piece.chunk : offset_of(round);
  }
  template <class PieceOrTransfer>
  uint64_t bytes_in_round(const PieceOrTransfer& piece, uint64_t round) const {
    const uint64_t passed = offset_of(piece, round);
    const uint64_t most =
        passes == 1 ? piece.chunk : std::min(pass_bytes, part_bytes - round % passes * pass_bytes);
    return passed < piece.bytes ? std::min(most, piece.bytes - passed) : 0;
  }
  // If there is one pass.
  template <class PieceOrTransfer>
  uint64_t bytes_in_all_rounds(const PieceOrTransfer& piece) const {
    if (stride == 0 || piece.bytes < piece.chunk) return piece.bytes;
    const uint64_t whole = std::min(rounds, (piece.bytes - piece.chunk) / stride + 1);
    return whole * piece.chunk + (whole < rounds ? bytes_in_round(piece, whole) : 0);
  }
  // No rank waits for a last step of which this holds.
  bool only_writes_output(const Step& step) const {
    for (const Piece& piece : view(pieces, step.pieces)) {
      for (uint32_t i = 0; i < piece.destinations; ++i) {
        if (operands[piece.first + piece.sources + i].space != Space::output) return false;
      }
    }
    return step.pieces.end > step.pieces.begin;
  }
  View<Operand> operands_of(const Piece& piece) const {
    return view(operands, {piece.first, piece.first + piece.sources + piece.destinations});
  }
};

}  // namespace convoy::coll
