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

// Passes the time between two polls of something that another rank or a GPU will do.
class Waiter {
 public:
  // Throws an Error once the policy's time-out has passed since the last progress.
  void pause();
  void note_progress() { pauses_ = 0; }

 private:
  uint64_t pauses_ = 0;
  std::chrono::steady_clock::time_point since_;
};

template <class Condition>
void wait_until(const Condition& holds) {
  Waiter waiter;
  while (!holds()) waiter.pause();
}

}  // namespace convoy
