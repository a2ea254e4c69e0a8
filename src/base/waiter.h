// How Convoy waits for another rank or a GPU, and how a wait times out. Whatever may wait takes a
// Waiter from its caller; everything else returns "not yet".
#pragma once

#include <cstdint>
#include <optional>

#include "base/error.h"
#include "base/function_ref.h"
#include "base/stopwatch.h"

namespace convoy {

class TimedOut : public Error {
  using Error::Error;
};

// A wait in which nothing has moved for a while.
struct Stall {
  double seconds;
  // Whether the wait is for the program's own work on a GPU. It costs a driver call.
  FunctionRef<bool()> is_behind_program_stream;

  // To follow "nothing has moved". Empty unless the default stream is the cause.
  const char* local_cause() const;
  // Throws a TimedOut once the time-out has passed, unless that is 0. `setting` is its source.
  void check(int timeout, const char* setting, const std::string& cause = {}) const;
};

class Waiter {
 public:
  // It `yields` at once where spinning would hold up whoever it waits for.
  explicit Waiter(int timeout = 0, bool yields = false) : timeout_(timeout), yields_(yields) {}
  virtual ~Waiter() = default;

  // `step` returns whether it did anything. `cause` is a Stall's question, if it is given.
  template <class Condition, class Step, class... Cause>
  void drive_until(const Condition& holds, const Step& step, const Cause&... cause) {
    for (Pauses pauses{yields_}; !holds();) {
      if (step()) {
        pauses.count = 0;
      } else {
        pause(pauses, cause...);
      }
    }
  }
  template <class Condition, class... Cause>
  void wait_until(const Condition& holds, const Cause&... cause) {
    drive_until(holds, [] { return false; }, cause...);
  }
  // For a thread that may share this one's core.
  void yield_until(FunctionRef<bool()> holds);

 protected:
  // Called about every ten microseconds of a stall. It may throw to end the wait.
  virtual void look(const Stall& stall) { stall.check(timeout_, "CONVOY_TIMEOUT"); }

 private:
  struct Pauses {
    bool yield;
    uint64_t count = 0;  // since anything moved
    std::optional<Stopwatch> stalled{};
  };
  void pause(Pauses& pauses, FunctionRef<bool()> is_behind_program_stream = [] { return false; });

  int timeout_;
  bool yields_;
};

}  // namespace convoy
