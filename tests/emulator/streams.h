// Queued work runs as late as it may: only when the host has waited for it, or for something that
// is ordered after it. So a missing wait always shows as stale data. Only a kernel that waits
// runs unasked (grid.h).
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <set>
#include <vector>

namespace emulator {

struct Capture;
struct Context;
struct Stream;

// The work that a stream had been given at some moment.
struct Mark {
  std::shared_ptr<Stream> stream;
  uint64_t count = 0;

  bool reached() const;
  // Runs what can run, and returns whether that was all. Unless it `retires` the last of the work,
  // the host has yet to learn of its end.
  bool advance(bool retires = true) const;
  void complete() const;
};

struct Stream : std::enable_shared_from_this<Stream> {
  struct Operation {
    std::function<void()> action;
    std::vector<Mark> after;
    std::function<bool()> until{};  // for work that waits for another process
  };

  Stream(Context& context, bool blocking) : context(context), blocking(blocking) {}

  Mark enqueue(std::function<void()> action, std::vector<Mark> after = {});
  Mark mark() { return {shared_from_this(), done + waiting.size()}; }

  Context& context;
  bool blocking;  // ordered against the default stream
  bool urgent = false;
  std::deque<Operation> waiting;
  uint64_t done = 0;
  std::shared_ptr<Capture> capture;
  uint64_t captured = 0;  // nodes
  uint64_t joined = 0;    // those of them that another stream has waited for
};

struct Event {
  Context* context;
  Mark mark;
  std::shared_ptr<Capture> capture{};  // in which it was recorded
  int polls = 0;

  // Says no a few times first, as a real GPU would.
  bool poll();
};

struct Context {
  explicit Context(int gpu) : gpu(gpu) {}

  void activate();
  Stream& stream_of_thread();
  void synchronize();
  // Loses all streams, events and memory, and the work that was queued.
  void reset();

  int gpu;
  bool active = false;
  bool sync_memops = false;
  int retained = 0;
  std::shared_ptr<Stream> default_stream;
  std::vector<std::shared_ptr<Stream>> streams;
  std::set<const Context*> peers;  // whose plain allocations its kernels may reach
};

}  // namespace emulator
