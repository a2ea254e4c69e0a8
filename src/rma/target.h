#pragma once

#include <list>

#include "rma/accumulator.h"

namespace convoy::rma {

// Carries out the accesses that other ranks, or this one, have sent. It never waits for the
// program's streams. The origins have checked the addresses.
class Target {
 public:
  explicit Target(ActiveMessages& messages) : messages_(messages) {}

  void take_layout(const Message& message);
  void take_access(const Message& request);
  // Never waits. Returns whether anything happened.
  bool advance();

 private:
  struct Access {
    Message request;  // a get's payload is that of its reply
    Data data;
    gpu::Copy copy;
  };

  ActiveMessages& messages_;
  CopyQueues queues_;
  // The GPU keeps a table for each of these.
  std::map<std::string, std::shared_ptr<const gpu::Layout>> recent_layouts_;
  uint64_t recent_bytes_ = 0;
  std::map<int, std::shared_ptr<const gpu::Layout>> layouts_;  // each origin's last
  std::list<Access> accesses_;
  Accumulator accumulator_{messages_, queues_};
};

}  // namespace convoy::rma
