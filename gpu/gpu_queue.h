#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "gpu/queue.h"

namespace convoy::gpu {

class Device;
class Region;

// A stream of one GPU. This part packs work into few launches; a vendor's subclass makes the calls.
// Reductions need Device::kernel_trouble() to be empty; copies work regardless.
class GpuQueue : public Queue {
 public:
  explicit GpuQueue(Device& device);
  ~GpuQueue() override;

  void run(const Work& work) final;

  // Later work waits for what the program has queued on the default stream so far.
  virtual void follow_default_stream() = 0;
  // Either end may be pageable host memory, which run() cannot reach.
  virtual void copy(void* to, const void* from, uint64_t bytes) = 0;
  void copy_by_runs(const Operand& to, const Operand& from, uint64_t bytes);
  void drain();

 protected:
  // On a grid of `items` by `blocks` blocks of kThreadsPerBlock threads.
  virtual void launch(Kernel kernel, void* batch, unsigned items, unsigned blocks) = 0;

 private:
  void add_piece(const Work& work, const Piece& piece);
  void add_move(const Operand& to, const Operand& from, uint64_t bytes);
  bool make_room_for_tables(const Layout* first, const Layout* second);
  const LayoutNode* find_table(const Layout* layout) const;
  MoveEnd move_end(const Operand& operand);
  void flush_pieces(Kernel kernel);
  void flush_moves();
  unsigned blocks_for(uint64_t accesses) const;

  Device& device_;

  CombineBatch combine_{};
  unsigned pieces_ = 0;
  unsigned operands_ = 0;
  MoveBatch move_{};
  unsigned moves_ = 0;

  // The layouts used lately, in device memory. Holding them keeps their addresses unique.
  std::unique_ptr<Region> tables_;
  uint64_t tables_used_ = 0;
  std::vector<std::pair<std::shared_ptr<const Layout>, const LayoutNode*>> uploaded_;
};

}  // namespace convoy::gpu
