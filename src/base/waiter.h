#pragma once

#include <cstdint>
#include <optional>

#include "base/function_ref.h"
#include "base/stopwatch.h"

namespace convoy {

struct WaitPolicy {
  void (*keep_mpi_going)() = nullptr;  // a peer may need our MPI to move before it can join us
  bool crowded = false;                // ranks outnumber cores, so spinning holds a peer up
  int timeout = 0;                     // in seconds; 0 is none
};

void set_wait_policy(const WaitPolicy& policy);

// For a thread that the MPI does not know of.
void keep_this_thread_out_of_mpi();

struct Stall {
  double seconds;
  // Whether the wait is for the program's own work on a GPU. It costs a driver call.
  FunctionRef<bool()> is_behind_default_stream;

  // To follow "nothing has moved". Empty unless the default stream is the cause.
  const char* local_cause() const;
};

// Looks after the waits of the thread that made it, in place of the policy's time-out.
class Watch {
 public:
  Watch();
  virtual ~Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  // Called often while nothing has moved for so long. It may throw to end the wait.
  virtual void look(const Stall& stall) = 0;

 private:
  Watch* outer_;
};

// Passes the time between two polls of something that another rank or a GPU will do.
class Waiter {
 public:
  // It `yields` at once if it waits for a thread that may share its core.
  explicit Waiter(bool yields = false) : yields_(yields) {}

  // Throws an Error once the time-out has passed since the last progress.
  void pause(FunctionRef<bool()> is_behind_default_stream = [] { return false; });
  void note_progress() { pauses_ = 0; }
  // What a wait owes to others, for a caller that polls in its own time.
  static void do_chores();

 private:
  bool yields_;
  uint64_t pauses_ = 0;
  std::optional<Stopwatch> stalled_;
};

// `step` returns whether it did anything. `cause` is that of Waiter::pause(), if it is given.
template <class Condition, class Step, class... Cause>
void drive_until(const Condition& holds, const Step& step, const Cause&... cause) {
  for (Waiter waiter; !holds();) {
    if (step()) {
      waiter.note_progress();
    } else {
      waiter.pause(cause...);
    }
  }
}

template <class Condition, class... Cause>
void wait_until(const Condition& holds, const Cause&... cause) {
  drive_until(holds, [] { return false; }, cause...);
}

}  // namespace convoy
