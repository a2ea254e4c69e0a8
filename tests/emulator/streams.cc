#include "tests/emulator/streams.h"

#include "tests/emulator/machine.h"
#include "tests/emulator/memory.h"

namespace emulator {

bool Mark::reached() const { return stream == nullptr || stream->done >= count; }

void Mark::complete() const {
  while (!reached()) {
    const Stream::Operation operation = std::move(stream->waiting.front());
    stream->waiting.pop_front();
    for (const Mark& earlier : operation.after) earlier.complete();
    if (operation.action && machine().fault == Fault::none) operation.action();
    ++stream->done;
  }
}

Mark Stream::enqueue(std::function<void()> action, std::vector<Mark> after) {
  if (this == context.default_stream.get()) {
    for (const auto& other : context.streams) {
      if (other->blocking) after.push_back(other->mark());
    }
  } else if (blocking) {
    after.push_back(context.default_stream->mark());
  }
  waiting.push_back({std::move(action), std::move(after)});
  return mark();
}

bool Event::poll() {
  constexpr int kPollsUntilDone = 3;
  if (mark.reached()) return true;
  if (++polls < kPollsUntilDone) return false;
  ++machine().counts.waits;
  mark.complete();
  return true;
}

void Context::activate() {
  if (active) return;
  active = true;
  default_stream = std::make_shared<Stream>(*this, true);
  ++machine().counts.contexts;
}

void Context::synchronize() {
  for (const auto& stream : streams) stream->mark().complete();
  default_stream->mark().complete();
}

void Context::reset() {
  active = false;
  streams.clear();
  default_stream.reset();
  release_all(*this);
}

}  // namespace emulator
