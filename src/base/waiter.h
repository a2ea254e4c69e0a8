#pragma once

#include <chrono>
#include <cstdint>

namespace convoy {

struct WaitPolicy {
  void (*keep_mpi_going)() = nullptr;  // a peer may need our MPI to move before it can join us
  bool crowded = false;                // ranks outnumber cores, so spinning holds a peer up
  int timeout = 0;                     // in seconds; 0 is none
};

void set_wait_policy(const WaitPolicy& policy);

// For a thread that the MPI does not know of.
void keep_this_thread_out_of_mpi();

// Looks after the waits of the thread that made it, in place of the policy's time-out.
class Watch {
 public:
  Watch();
  virtual ~Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  // Called often while nothing has moved for so long. It may throw to end the wait.
  virtual void look(std::chrono::duration<double> stalled) = 0;

 private:
  Watch* outer_;
};

// Passes the time between two polls of something that another rank or a GPU will do.
class Waiter {
 public:
  // Throws an Error once the time-out has passed since the last progress.
  void pause();
  void note_progress() { pauses_ = 0; }
  // What a wait owes to others, for a caller that polls in its own time.
  static void do_chores();

 private:
  uint64_t pauses_ = 0;
  std::chrono::steady_clock::time_point since_;
};

// `step` returns whether it did anything.
template <class Condition, class Step>
void drive_until(const Condition& holds, const Step& step) {
  for (Waiter waiter; !holds();) {
    if (step()) {
      waiter.note_progress();
    } else {
      waiter.pause();
    }
  }
}

template <class Condition>
void wait_until(const Condition& holds) {
  drive_until(holds, [] { return false; });
}

}  // namespace convoy
