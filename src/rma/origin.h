#pragma once

#include <deque>
#include <list>

#include "gpu/copy/entry_order.h"
#include "rma/copy_queues.h"
#include "rma/mappings.h"

namespace convoy::rma {

// One put, get or atomic call.
struct Access {
  gpu::Place place() const {
    gpu::Place all;
    for (const auto* data : {&sent, &compared, &result}) {
      if (*data) all.include((*data)->place);
    }
    return all;
  }

  int target = 0;
  Data window;  // at the target's addresses, and without a place
  uint64_t bytes = 0;
  Update update;
  std::optional<Data> sent;
  uint64_t sent_bytes = 0;  // an atomic call may fetch more
  std::optional<Data> compared;
  std::optional<Data> result;

  // If the origin's GPU makes the copy by itself, where that finds the window's data.
  std::optional<gpu::Operand> reached;
  std::shared_ptr<const Mapping> mapping;

  gpu::EntryOrder entry;
  uint64_t begun = 0;  // bytes
  uint64_t finished = 0;
  std::atomic<bool> is_complete = false;  // at both ends
};

// Moves this rank's accesses. One that does not reach the window by itself goes to its target in
// pieces, in the order in which the program made them.
class Origin {
 public:
  explicit Origin(ActiveMessages& messages) : messages_(messages) {}

  void add(std::shared_ptr<Access> access);
  // Never waits. Returns whether anything happened.
  bool advance(bool is_awaited);
  // That may not be complete yet.
  const std::deque<std::shared_ptr<Access>>& pending() const { return pending_; }
  bool is_behind_program_stream() { return !unbegun_.empty() && !unbegun_.front()->entry.passed(); }

 private:
  // A part of an access, while the GPU copies it.
  struct Piece {
    std::shared_ptr<Access> access;
    uint64_t start;
    uint64_t bytes;
    Payload payload{};
    std::list<gpu::Copy> copies{};

    bool is_copied();
  };

  bool begin_pieces();
  void begin_piece(const std::shared_ptr<Access>& access);
  void send(const Piece& piece);
  void finish(const Piece& piece);

  ActiveMessages& messages_;
  CopyQueues queues_;
  std::deque<std::shared_ptr<Access>> pending_;
  std::deque<std::shared_ptr<Access>> unbegun_;  // in part or in whole
  std::deque<Piece> downloading_;
  std::deque<Piece> finishing_;  // direct copies, and uploads of results
  uint64_t in_flight_ = 0;       // bytes of pieces that go to their targets
  std::map<int, std::shared_ptr<const gpu::Layout>> layouts_;  // the last that each target has had
};

}  // namespace convoy::rma
