#pragma once

#include <cstdint>
#include <vector>

#include "base/waiter.h"
#include "gpu/kernel.h"
#include "gpu/kernels/parameters.h"
#include "gpu/memory/layout.h"

namespace convoy::gpu {

// Independent pieces, all for one kernel. Only copies may have operands with a layout.
struct Work {
  Kernel kernel = Kernel::copy_u8;
  std::vector<Piece> pieces;
  std::vector<Operand> operands;
  Scaling scaling{};

  void clear() {
    pieces.clear();
    operands.clear();
  }
  void add_copy(const Operand& to, const Operand& from, uint64_t bytes) {
    pieces.push_back({bytes, static_cast<uint32_t>(operands.size()), 1, 1});
    operands.push_back(from);
    operands.push_back(to);
  }
};

// A place in a queue.
using Ticket = uint64_t;
constexpr Ticket kAlreadyDone = 0;

// Does work in the order in which it was given. For one thread at a time.
class Queue {
 public:
  virtual ~Queue() = default;

  virtual void run(const Work& work) = 0;
  virtual Ticket mark() = 0;
  // Whether all work before the mark is complete, and visible to every processor.
  virtual bool reached(Ticket ticket) = 0;
  // Whether it stands still for the program's own work on a GPU.
  virtual bool is_behind_program_stream() { return false; }

  void drain(Waiter& waiter) {
    const Ticket end = mark();
    waiter.wait_until([&] { return reached(end); }, [&] { return is_behind_program_stream(); });
  }
};

}  // namespace convoy::gpu
