#pragma once

#include "engine/call/task.h"
#include "engine/plan/plan.h"

namespace convoy::engine {

// A call would have to wait for a stream that is being captured. Nothing has happened.
class CannotCapture : public Error {
 public:
  explicit CannotCapture(const std::string& cause)
      : Error("the stream is being captured in a graph, and this call cannot be queued: " + cause) {
  }
};

// What one MPI call or request puts into a stream: a collective, or any number of messages.
struct QueuedCall {
  struct Message {
    gpu::Operand data;
    uint64_t bytes;  // of a receive, the most
    int peer;
    uint32_t tag;
    bool is_send;
  };

  std::vector<Message> messages;
  Task task;
  std::shared_ptr<const Plan> plan;  // null unless it has a task with data
  // The program may free a datatype as soon as the call returns.
  std::vector<std::shared_ptr<const gpu::Layout>> layouts;

  // From its start until its wait has been queued.
  bool is_pending = false;
  bool is_captured = false;
  bool is_awaited = false;
  bool has_shared_a_launch = false;
};

}  // namespace convoy::engine
