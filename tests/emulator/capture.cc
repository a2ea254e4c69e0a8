#include "tests/emulator/capture.h"

#include <algorithm>
#include <future>
#include <utility>

#include "base/immortal.h"
#include "tests/emulator/machine.h"

namespace emulator {
namespace {

using Captures = std::vector<std::shared_ptr<Capture>>;
thread_local int own_capture_mode = kGlobalCapture;
thread_local bool is_in_host_function = false;

template <class Conflicts>
Result invalidate(Result error, const Conflicts& conflicts) {
  Result result = kSuccess;
  for (const std::shared_ptr<Capture>& capture : convoy::immortal<Captures>()) {
    if (!conflicts(*capture)) continue;
    capture->is_invalid = true;
    result = error;
  }
  return result;
}

bool would_join(const Stream& stream, const Capture& capture) {
  return &stream == stream.context.default_stream.get() &&
         std::any_of(capture.streams.begin(), capture.streams.end(), [&](const Stream* captured) {
           return captured->blocking && &captured->context == &stream.context;
         });
}

Result before_using(const Stream& stream) {
  if (stream.capture && stream.capture->is_invalid) return kCaptureInvalidated;
  return invalidate(kCaptureImplicit,
                    [&](const Capture& capture) { return would_join(stream, capture); });
}

}  // namespace

Result begin_capture(Stream& stream, int mode) {
  if (&stream == stream.context.default_stream.get()) return kCaptureUnsupported;
  if (stream.capture) return kIllegalState;
  stream.capture = std::make_shared<Capture>(Capture{static_cast<CaptureMode>(mode), {&stream}});
  convoy::immortal<Captures>().push_back(stream.capture);
  return kSuccess;
}

Result end_capture(Stream& stream, Graph& graph) {
  const std::shared_ptr<Capture> capture = stream.capture;
  if (!capture) return kIllegalState;
  if (capture->streams[0] != &stream) return kCaptureUnmatched;
  if (capture->mode != kRelaxedCapture && capture->thread != std::this_thread::get_id())
    return kCaptureWrongThread;
  bool is_joined = true;
  for (Stream* each : std::exchange(capture->streams, {})) {
    is_joined &= each == &stream || each->joined == each->captured;
    each->capture.reset();
  }
  auto& all = convoy::immortal<Captures>();
  all.erase(std::find(all.begin(), all.end(), capture));
  graph = std::move(capture->graph);
  return capture->is_invalid ? kCaptureInvalidated : is_joined ? kSuccess : kCaptureUnjoined;
}

Result capture_status(const Stream& stream, int& status) {
  status = !stream.capture ? 0 : stream.capture->is_invalid ? 2 : 1;
  const auto& all = convoy::immortal<Captures>();
  return std::any_of(all.begin(), all.end(),
                     [&](const auto& capture) { return would_join(stream, *capture); })
             ? kCaptureImplicit
             : kSuccess;
}

int exchange_capture_mode(int mode) {
  if (mode > kRelaxedCapture) violation("there is no such capture mode");
  return std::exchange(own_capture_mode, mode);
}

Result submit(Stream& stream, const Node& node) {
  if (const Result result = before_using(stream); result != kSuccess) return result;
  if (stream.capture) {
    stream.capture->graph.push_back(node);
    ++stream.captured;
  } else {
    node(stream);
  }
  return kSuccess;
}

// On another thread, since no query waits for it.
Result submit_host_function(Stream& stream, void (*function)(void*), void* argument) {
  return submit(stream, [=](Stream& target) {
    target.enqueue({});
    target.waiting.back().until = [=, call = std::make_shared<std::future<void>>()] {
      if (!call->valid()) {
        *call = std::async(std::launch::async, [=] {
          is_in_host_function = true;
          function(argument);
        });
      }
      return call->wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    };
  });
}

void before_any_call() {
  if (is_in_host_function) violation("a host function must not call the driver");
}

Result record(Event& event, Stream& stream) {
  if (const Result result = before_using(stream); result != kSuccess) return result;
  event = {event.context,
           stream.capture ? Mark{stream.shared_from_this(), stream.captured} : stream.enqueue({}),
           stream.capture};
  return kSuccess;
}

Result wait_in(Stream& stream, const Event& event) {
  if (const Result result = before_using(stream); result != kSuccess) return result;
  if (!event.capture) {
    if (!stream.capture) stream.enqueue({}, {event.mark});
    return invalidate(kCaptureIsolation,
                      [&](const Capture& capture) { return &capture == stream.capture.get(); });
  }
  if (event.capture->streams.empty()) return kCapturedEvent;
  if (stream.capture && stream.capture != event.capture) return kCaptureMerge;
  if (!stream.capture) {
    stream.capture = event.capture;
    stream.capture->streams.push_back(&stream);
    ++stream.captured;
  }
  event.mark.stream->joined = event.mark.count;
  return kSuccess;
}

Result before_asking_after(const Stream& stream) {
  if (!stream.capture) return before_using(stream);
  stream.capture->is_invalid = true;
  return kCaptureUnsupported;
}

Result before_asking_after(const Event& event) {
  if (!event.capture) return before_unsafe_call();
  event.capture->is_invalid = true;
  return kCapturedEvent;
}

Result before_synchronizing(const Context& context) {
  return invalidate(kCaptureUnsupported, [&](const Capture& capture) {
    return &capture.streams[0]->context == &context;
  });
}

Result before_unsafe_call() {
  return invalidate(kCaptureUnsupported, [](const Capture& capture) {
    if (own_capture_mode == kRelaxedCapture || capture.mode == kRelaxedCapture) return false;
    return capture.thread == std::this_thread::get_id() ||
           (own_capture_mode == kGlobalCapture && capture.mode == kGlobalCapture);
  });
}

}  // namespace emulator
