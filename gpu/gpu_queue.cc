#include "gpu/gpu_queue.h"

#include "base/settings.h"
#include "gpu/device.h"

namespace convoy::gpu {
namespace {

uint64_t alignment_bits(const Operand& operand) {
  return reinterpret_cast<uintptr_t>(operand.address) | operand.packed |
         (operand.layout == nullptr ? 0 : operand.layout->grain());
}

}  // namespace

GpuQueue::GpuQueue(Device& device) : device_(device) {}

void GpuQueue::create(bool urgent) {
  device_.require(&Context::create_stream, stream_, urgent);
  for (Handle& event : events_) device_.require(&Context::create_event, event);
}

GpuQueue::~GpuQueue() {
  if (!device_.alive()) return;
  for (Handle event : events_) {
    if (event != nullptr) device_.attempt(&Context::destroy_event, event);
  }
  if (stream_ != nullptr) device_.attempt(&Context::destroy_stream, stream_);
}

Ticket GpuQueue::mark() {
  device_.require(&Context::record, event_of(marked_ + 1), stream_);
  unmarked_work_ = false;
  return ++marked_;
}

void GpuQueue::disown_work() {
  unmarked_work_ = false;
  reached_ = marked_;
}

bool GpuQueue::reached(Ticket ticket) {
  if (ticket <= reached_) return true;
  bool happened = false;
  device_.require(&Context::query, event_of(ticket), happened);
  if (happened) reached_ = ticket;
  return happened;
}

void GpuQueue::follow_default_stream() {
  if (settings().stream == StreamChoice::none) return;
  device_.require(&Context::record, events_[0], device_.context().default_stream());
  device_.require(&Context::wait, stream_, events_[0]);
}

// An event that was never recorded counts as having happened.
bool GpuQueue::is_behind_program_stream() {
  bool happened = false;
  device_.require(&Context::query, events_[0], happened);
  return !happened;
}

void GpuQueue::copy(void* to, const void* from, uint64_t bytes) {
  unmarked_work_ = true;
  device_.require(&Context::copy, to, from, bytes, stream_);
}

void GpuQueue::copy_by_runs(const Operand& to, const Operand& from, uint64_t bytes) {
  each_common_run(to, from, bytes, [&](char* target, const char* source, uint64_t length) {
    copy(target, source, length);
  });
}

void GpuQueue::run(const Work& work) {
  combine_.count = operands_ = move_.count = 0;  // in case a failure left some behind
  combine_.kernel = work.kernel;
  combine_.scaling = work.scaling;
  const bool has_kernels = device_.kernel_trouble().empty();
  for (const Piece& piece : work.pieces) {
    const Operand* first = &work.operands[piece.first];
    const Operand* end = first + piece.sources + piece.destinations;
    if (has_kernels && std::none_of(first, end, [](const Operand& o) { return o.layout; })) {
      add_piece(work, piece);
      continue;
    }
    for (const Operand* to = first + 1; to != end; ++to) {
      if (!has_kernels || !add_move(*to, *first, piece.bytes)) {
        copy_by_runs(*to, *first, piece.bytes);
      }
    }
  }
  flush_pieces();
  flush_moves();
}

void GpuQueue::add_piece(const Work& work, const Piece& piece) {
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

bool GpuQueue::add_move(const Operand& to, const Operand& from, uint64_t bytes) {
  const std::optional<MoveEnd> target = device_.tables().end_for(to, stream_);
  const std::optional<MoveEnd> source = device_.tables().end_for(from, stream_);
  if (!target || !source) return false;
  if (move_.count == MoveBatch::kMoves) flush_moves();
  const uint64_t bits = alignment_bits(to) | alignment_bits(from) | bytes | kWidestAccess;
  move_.moves[move_.count++] = {*target, *source, bytes, bits & -bits};
  return true;
}

template <class Batch>
void GpuQueue::launch(Entry entry, Batch& batch, uint64_t accesses) {
  if (accesses > 0) {
    unmarked_work_ = true;
    const uint64_t blocks = power_of_two_from(divide_up(accesses, kThreadsPerBlock));
    device_.launch({device_.function(entry), &batch, sizeof batch,
                    static_cast<unsigned>(std::min<uint64_t>(blocks, kMaxBlocks))},
                   stream_);
  }
  batch.count = 0;
}

void GpuQueue::flush_pieces() {
  uint64_t bytes = 0;
  for (unsigned i = 0; i < combine_.count; ++i) bytes += combine_.pieces[i].bytes;
  launch(Entry::combine, combine_, divide_up(bytes, kWidestAccess));
  operands_ = 0;
}

void GpuQueue::flush_moves() {
  uint64_t accesses = 0;
  for (unsigned i = 0; i < move_.count; ++i)
    accesses += move_.moves[i].bytes / move_.moves[i].grain;
  launch(Entry::move, move_, accesses);
}

}  // namespace convoy::gpu
