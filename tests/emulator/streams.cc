#include "tests/emulator/streams.h"

#include <algorithm>
#include <map>
#include <thread>

#include "tests/emulator/machine.h"
#include "tests/emulator/memory.h"

namespace emulator {

bool Mark::reached() const { return stream == nullptr || stream->done >= count; }

bool Mark::advance(bool retires) const {
  while (!reached()) {
    const Stream::Operation& next = stream->waiting.front();
    for (const Mark& earlier : next.after) {
      if (!earlier.advance()) return false;
    }
    if (next.until && !next.until()) return false;
    if (!retires && stream->done + 1 == count) return true;
    if (next.action && machine().fault == Fault::none) next.action();
    stream->waiting.pop_front();
    ++stream->done;
  }
  return true;
}

void Mark::complete() const {
  while (!advance()) std::this_thread::yield();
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
  if (++polls < kPollsUntilDone || !mark.advance()) return false;
  ++machine().counts.waits;
  return true;
}

void Context::activate() {
  if (active) return;
  active = true;
  default_stream = std::make_shared<Stream>(*this, true);
  ++machine().counts.contexts;
}

Stream& Context::stream_of_thread() {
  thread_local std::map<Context*, std::weak_ptr<Stream>> own_streams;
  std::shared_ptr<Stream> own = own_streams[this].lock();
  if (std::count(streams.begin(), streams.end(), own) == 0)
    own_streams[this] = own = streams.emplace_back(std::make_shared<Stream>(*this, true));
  return *own;
}

void Context::synchronize() {
  for (const auto& stream : streams) stream->mark().complete();
  default_stream->mark().complete();
}

void Context::reset() {
  active = sync_memops = false;
  streams.clear();
  default_stream.reset();
  release_all(*this);
}

}  // namespace emulator
