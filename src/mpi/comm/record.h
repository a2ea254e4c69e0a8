#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "engine/call/outcome.h"
#include "mpi/pmpi/function.h"
#include "mpi/pmpi/identity.h"

namespace convoy::mpi {

// The messages of one call that had an end on a GPU. A detour is Reason::none where there was none.
class MessageTotals {
 public:
  struct Part {
    Reason detour;
    uint64_t sent;
    uint64_t received;
  };

  void add_sent(Reason detour, uint64_t bytes) { add({detour, bytes, 0}); }
  void add_received(Reason detour, uint64_t bytes) { add({detour, 0, bytes}); }
  // Of them all. Nothing if there are none.
  std::optional<engine::Outcome> outcome() const {
    return detour_ ? std::optional(engine::Outcome::of_messages(*detour_)) : std::nullopt;
  }
  // Empty unless calls are observed.
  const std::vector<Part>& parts() const { return parts_; }

 private:
  void add(const Part& part);

  std::optional<Reason> detour_;
  std::vector<Part> parts_;
};

// One call, for the report, the log, a profiler, and convoy_last_route().
class Record {
 public:
  using Clock = std::chrono::steady_clock;

  // Returns whether any of the first three wants the calls.
  static bool start_observing(bool for_the_report);
  static void stop_observing();
  static bool is_observed();

  explicit Record(const Site& site);
  // For each start of a persistent request.
  void restart();
  void note_not_queued(Reason why) { not_queued_ = why; }
  // A request's time is that of the calls which start it and wait for it, and not what lies
  // between.
  void pause();
  void add_time(Clock::duration time) { time_ += time; }
  void resume();
  void close(engine::Outcome outcome, uint64_t bytes) const { close(outcome, bytes, bytes); }
  // It does nothing if there are none.
  void close(const MessageTotals& totals) const;

 private:
  class Range;

  Clock::duration time() const { return resumed_ ? time_ + (Clock::now() - *resumed_) : time_; }
  void close(engine::Outcome outcome, uint64_t bytes, uint64_t for_the_summary) const;

  Function function_;
  Reason not_queued_ = Reason::none;
  std::shared_ptr<const Identity> identity_;  // null without a communicator
  Clock::duration time_{};
  std::optional<Clock::time_point> resumed_;
  std::shared_ptr<Range> range_;  // ends with its last copy, if an error keeps it from closing
};

}  // namespace convoy::mpi
