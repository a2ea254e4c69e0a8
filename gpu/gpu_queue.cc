#include "gpu/gpu_queue.h"

#include "base/waiter.h"
#include "gpu/device.h"

namespace convoy::gpu {
namespace {

uint64_t table_bytes(const Layout* layout) {
  return layout == nullptr ? 0 : layout->table().size() * sizeof(LayoutNode);
}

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
  return ++marked_;
}

bool GpuQueue::reached(Ticket ticket) {
  if (ticket <= reached_) return true;
  bool happened = false;
  device_.require(&Context::query, event_of(ticket), happened);
  if (happened) reached_ = ticket;
  return happened;
}

void GpuQueue::follow_default_stream() {
  device_.require(&Context::record, events_[0], device_.context().default_stream());
  device_.require(&Context::wait, stream_, events_[0]);
}

void GpuQueue::copy(void* to, const void* from, uint64_t bytes) {
  device_.require(&Context::copy, to, from, bytes, stream_);
}

void GpuQueue::drain() {
  const Ticket end = mark();
  wait_until([&] { return reached(end); });
}

void GpuQueue::copy_by_runs(const Operand& to, const Operand& from, uint64_t bytes) {
  each_common_run(to, from, bytes, [&](char* target, const char* source, uint64_t length) {
    copy(target, source, length);
  });
}

void GpuQueue::run(const Work& work) {
  pieces_ = operands_ = moves_ = 0;  // in case a failure left some behind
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
      if (has_kernels && make_room_for_tables(to->layout, first->layout)) {
        add_move(*to, *first, piece.bytes);
      } else {
        copy_by_runs(*to, *first, piece.bytes);
      }
    }
  }
  flush_pieces(work.kernel);
  flush_moves();
}

void GpuQueue::add_piece(const Work& work, const Piece& piece) {
  const unsigned count = piece.sources + piece.destinations;
  if (count > CombineBatch::kOperands) fail("a piece has ", count, " operands");
  if (pieces_ == CombineBatch::kPieces || operands_ + count > CombineBatch::kOperands) {
    flush_pieces(work.kernel);
  }
  combine_.pieces[pieces_++] = {piece.bytes, operands_, piece.sources, piece.destinations};
  for (unsigned i = 0; i < count; ++i) {
    combine_.formats[operands_] = work.operands[piece.first + i].format;
    combine_.operands[operands_++] = work.operands[piece.first + i].address;
  }
}

void GpuQueue::add_move(const Operand& to, const Operand& from, uint64_t bytes) {
  if (moves_ == MoveBatch::kMoves) flush_moves();
  const uint64_t bits = alignment_bits(to) | alignment_bits(from) | bytes | kWidestAccess;
  const Move move{move_end(to), move_end(from), bytes, bits & -bits};
  move_.moves[moves_++] = move;
}

const LayoutNode* GpuQueue::find_table(const Layout* layout) const {
  for (const auto& [known, table] : uploaded_) {
    if (known.get() == layout) return table;
  }
  return nullptr;
}

bool GpuQueue::make_room_for_tables(const Layout* first, const Layout* second) {
  constexpr uint64_t kUsualRoom = 256 * kKiB;
  constexpr size_t kMostLayouts = 1024;
  const auto missing = [&](const Layout* layout) {
    return find_table(layout) == nullptr ? table_bytes(layout) : 0;
  };
  const uint64_t needed = missing(first) + missing(second);
  const uint64_t room = tables_ ? tables_->bytes() : 0;
  if (needed == 0 || (tables_used_ + needed <= room && uploaded_.size() < kMostLayouts))
    return true;

  flush_moves();
  if (!uploaded_.empty()) drain();  // the uploads may still be reading the layouts
  uploaded_.clear();
  tables_used_ = 0;
  const uint64_t both = table_bytes(first) + table_bytes(second);
  if (both > room) {
    tables_.reset();
    // With room to spare, as a call usually alternates between several layouts.
    tables_ = device_.allocate(std::max(4 * both, kUsualRoom)).value;
  }
  return tables_ != nullptr;
}

MoveEnd GpuQueue::move_end(const Operand& operand) {
  const LayoutNode* table = find_table(operand.layout);
  if (table == nullptr && operand.layout != nullptr) {
    char* place = tables_->address() + tables_used_;
    copy(place, operand.layout->table().data(), table_bytes(operand.layout));
    tables_used_ += table_bytes(operand.layout);
    table = reinterpret_cast<const LayoutNode*>(place);
    uploaded_.emplace_back(operand.layout->shared_from_this(), table);
  }
  return {operand.address, table, operand.packed};
}

template <class Batch>
void GpuQueue::launch(Kernel kernel, Batch& batch, unsigned items, uint64_t accesses) {
  if (accesses == 0) return;
  // Enough for one item to fill the GPU, since items may differ widely in size.
  const uint64_t most = uint64_t{8} * device_.processors();
  const auto blocks = static_cast<unsigned>(std::min(divide_up(accesses, kThreadsPerBlock), most));
  device_.require(&Context::launch,
                  Launch{device_.function(kernel), &batch, sizeof batch, items, blocks}, stream_);
}

void GpuQueue::flush_pieces(Kernel kernel) {
  uint64_t accesses = 0;
  for (unsigned i = 0; i < pieces_; ++i) {
    accesses = std::max(accesses, divide_up(combine_.pieces[i].bytes, kWidestAccess));
  }
  launch(kernel, combine_, pieces_, accesses);
  pieces_ = operands_ = 0;
}

void GpuQueue::flush_moves() {
  uint64_t accesses = 0;
  for (unsigned i = 0; i < moves_; ++i) {
    accesses = std::max(accesses, move_.moves[i].bytes / move_.moves[i].grain);
  }
  launch(Kernel::move, move_, moves_, accesses);
  moves_ = 0;
}

}  // namespace convoy::gpu
