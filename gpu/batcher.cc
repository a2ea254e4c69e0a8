#include "gpu/batcher.h"

#include "gpu/device.h"

namespace convoy::gpu {

void Batcher::copy_by_runs(const Operand& to, const Operand& from, uint64_t bytes, Handle stream) {
  each_common_run(to, from, bytes, [&](char* target, const char* source, uint64_t length) {
    device_.copy(target, source, length, stream);
  });
}

void Batcher::run(const Work& work, Handle stream, EndOf end_of) {
  stream_ = stream;
  combine_.count = operands_ = move_.count = 0;  // in case a failure left some behind
  combine_.kernel = work.kernel;
  combine_.scaling = work.scaling;
  if (!device_.facts().has_fp64) narrow_scaling(combine_);
  const bool has_kernels = device_.kernel_trouble().empty();
  touches_managed_ = false;
  // The kernel for gaps then takes the plain copies too, which spares a launch.
  const bool has_gaps = std::any_of(work.operands.begin(), work.operands.end(),
                                    [](const Operand& operand) { return operand.layout; });
  for (const Piece& piece : work.pieces) {
    const Operand* first = &work.operands[piece.first];
    const Operand* end = first + piece.sources + piece.destinations;
    touches_managed_ = touches_managed_ || std::any_of(first, end, [&](const Operand& o) {
                         return device_.managed_ranges().may_hold(o, piece.bytes);
                       });
    const bool is_plain_copy =
        work.kernel == Kernel::copy_u8 && piece.sources == 1 && piece.destinations == 1;
    if (has_kernels && !(has_gaps && is_plain_copy) &&
        std::none_of(first, end, [](const Operand& o) { return o.layout; })) {
      add_piece(work, piece);
      continue;
    }
    for (const Operand* to = first + 1; to != end; ++to) {
      if (!has_kernels || !add_move(*to, *first, piece.bytes, end_of)) {
        copy_by_runs(*to, *first, piece.bytes, stream);
      }
    }
  }
  flush_pieces();
  flush_moves();
}

void Batcher::add_piece(const Work& work, const Piece& piece) {
  const unsigned count = piece.sources + piece.destinations;
  if (count > CombineBatch::kOperands) fail("a piece has ", count, " operands");
  if (combine_.count == CombineBatch::kPieces || operands_ + count > CombineBatch::kOperands) {
    flush_pieces();
  }
  combine_.pieces[combine_.count++] = {piece.bytes, operands_, piece.sources, piece.destinations};
  for (unsigned i = 0; i < count; ++i) {
    combine_.formats[operands_] = work.operands[piece.first + i].format;
    combine_.operands[operands_++] = work.operands[piece.first + i].address;
  }
}

bool Batcher::add_move(const Operand& to, const Operand& from, uint64_t bytes, EndOf end_of) {
  const std::optional<MoveEnd> target = end_of(to);
  const std::optional<MoveEnd> source = end_of(from);
  if (!target || !source) return false;
  if (move_.count == MoveBatch::kMoves) flush_moves();
  const uint64_t bits = to.low_bits() | from.low_bits() | bytes | kWidestAccess;
  move_.moves[move_.count++] = {*target, *source, bytes, bits & -bits};
  return true;
}

template <class Batch>
void Batcher::launch(Entry entry, Batch& batch, uint64_t accesses) {
  if (accesses > 0) {
    const uint64_t blocks = power_of_two_from(divide_up(accesses, kThreadsPerBlock));
    device_.launch(
        {device_.function(entry), &batch, sizeof batch,
         static_cast<unsigned>(std::min<uint64_t>(blocks, kMaxBlocks)), touches_managed_},
        stream_);
  }
  batch.count = 0;
}

void Batcher::flush_pieces() {
  uint64_t bytes = 0;
  for (unsigned i = 0; i < combine_.count; ++i) bytes += combine_.pieces[i].bytes;
  launch(Entry::combine, combine_, divide_up(bytes, kWidestAccess));
  operands_ = 0;
}

void Batcher::flush_moves() {
  uint64_t accesses = 0;
  for (unsigned i = 0; i < move_.count; ++i)
    accesses += move_.moves[i].bytes / move_.moves[i].grain;
  launch(Entry::move, move_, accesses);
}

}  // namespace convoy::gpu
