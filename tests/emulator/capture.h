// Streams that are captured in graphs, and what the drivers refuse meanwhile.
#pragma once

#include <thread>

#include "tests/emulator/result.h"
#include "tests/emulator/streams.h"

namespace emulator {

// Both vendors use these numbers.
enum CaptureMode : int { kGlobalCapture, kThreadLocalCapture, kRelaxedCapture };

// Puts some work into a stream.
using Node = std::function<void(Stream&)>;
// In the order of the capture, which is one that their dependencies allow.
using Graph = std::vector<Node>;

struct Capture {
  CaptureMode mode;
  std::vector<Stream*> streams;  // its origin comes first
  std::thread::id thread = std::this_thread::get_id();
  Graph graph{};
  bool is_invalid = false;
};

Result begin_capture(Stream& stream, int mode);
Result end_capture(Stream& stream, Graph& graph);
// 0 for none, 1 for a capture, and 2 for one that has been invalidated.
Result capture_status(const Stream& stream, int& status);
// The calling thread's.
int exchange_capture_mode(int mode);

// Now, or in each replay.
Result submit(Stream& stream, const Node& node);
Result submit_host_function(Stream& stream, void (*function)(void*), void* argument);
Result record(Event& event, Stream& stream);
Result wait_in(Stream& stream, const Event& event);

void before_any_call();
// These come before a call, which they may refuse. That invalidates the capture.
Result before_asking_after(const Stream& stream);
Result before_asking_after(const Event& event);
Result before_synchronizing(const Context& context);
// Such as an allocation, which only a relaxed thread or capture allows.
Result before_unsafe_call();

}  // namespace emulator
