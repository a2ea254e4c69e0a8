#pragma once

#include <optional>

#include "gpu/context.h"
#include "gpu/queue.h"

namespace convoy::gpu {

class Device;

// Packs work into few launches. Reductions need Device::can_run(); copies work regardless.
class Batcher {
 public:
  // Where a kernel finds an operand and its layout. Nothing if it cannot.
  using EndOf = FunctionRef<std::optional<MoveEnd>(const Operand&)>;

  explicit Batcher(Device& device) : device_(device) {}

  void run(const Work& work, Handle stream, EndOf end_of);
  void copy_by_runs(const Operand& to, const Operand& from, uint64_t bytes, Handle stream);

 private:
  void add_piece(const Work& work, const Piece& piece);
  bool add_move(const Operand& to, const Operand& from, uint64_t bytes, EndOf end_of);
  void flush_pieces();
  void flush_moves();
  template <class Batch>
  void launch(Entry entry, Batch& batch, uint64_t accesses);

  Device& device_;
  bool touches_managed_ = false;  // the work so far
  Handle stream_ = nullptr;
  CombineBatch combine_{};
  unsigned operands_ = 0;
  MoveBatch move_{};
};

}  // namespace convoy::gpu
