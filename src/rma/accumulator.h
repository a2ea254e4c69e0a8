#pragma once

#include <deque>

#include "rma/active_messages.h"
#include "rma/copy_queues.h"

namespace convoy::rma {

// Applies all atomic accesses to this rank's part of a window, in their order. A round reads the
// elements of as many as do not overlap, updates them on the CPU, and writes them back. So every op
// and type takes one way, and small accesses share their launches. Accesses to the very same
// elements share a round too.
class Accumulator {
 public:
  Accumulator(ActiveMessages& messages, CopyQueues& queues)
      : messages_(messages), queues_(queues) {}

  void add(const Message& request, const Data& data) { waiting_.push_back({request, data}); }
  // Never waits. Returns whether anything happened.
  bool advance();

 private:
  struct Waiting {
    Message request;
    Data data;
  };
  struct Elements {
    Data data;
    int64_t end;  // of their addresses
    Payload values;
    std::vector<Message> requests{};  // whose payloads turn into those of their replies
  };

  bool join_round(const Waiting& next);
  void update();

  ActiveMessages& messages_;
  CopyQueues& queues_;
  std::deque<Waiting> waiting_;
  std::map<int64_t, Elements> round_;  // by their first address
  std::deque<gpu::Copy> copies_;
  bool is_writing_ = false;
};

}  // namespace convoy::rma
