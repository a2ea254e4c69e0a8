// When a communicator's ranks ask each other whether to arm. In one call, some ranks may take the
// fast path and others the router, and a question that one of them misses is a deadlock. So every
// path goes by this class, and gives it only what all ranks share.
#pragma once

#include <algorithm>
#include <cstdint>

#include "mpi/pmpi/form.h"

namespace convoy::mpi {

// Questions come at eligible calls 1, 2, 4, 8 and so on. Only a blocking call can ask, so any other
// leaves its question to the next blocking one, eligible or not. Persistent requests arm apart. So
// does a communicator that is armed early, for its nonblocking calls until a blocking one arms it.
class ArmingSchedule {
 public:
  explicit ArmingSchedule(bool at_once)
      : next_question_(at_once ? 0 : 1), next_turn_(next_question_) {}

  // Counts a call, and returns whether it must ask.
  bool take_turn(Form form, bool eligible) {
    calls_ += eligible ? 1 : 0;
    return form == Form::blocking && calls_ >= next_question_;
  }
  // In its place, for a call that needs no engine. Returns false, and does nothing, if the call has
  // to ask, vote or be queued.
  bool take_turn_alone(Form form, bool eligible) {
    const bool is_due =
        (form == Form::blocking || enqueues_all_) && calls_ + (eligible ? 1 : 0) >= next_turn_;
    if (is_due || (eligible && (form == Form::persistent || votes(form)))) return false;
    calls_ += eligible ? 1 : 0;
    return true;
  }

  void note_question() { ask_at(calls_ + std::clamp<uint64_t>(calls_, 1, kRarest)); }
  void note_armed(bool blocking_only) {
    stop_asking();
    voters_ = blocking_only ? Voters::blocking : Voters::all;
  }
  void note_armed_early() { voters_ = Voters::nonblocking; }
  void note_disarmed() { voters_ = Voters::none; }
  void stop_asking() { ask_at(UINT64_MAX); }
  // At the next eligible call, unless it is armed.
  void ask_soon() {
    if (!votes(Form::blocking)) ask_at(std::min(next_question_, calls_ + 1));
  }
  void ask_at_once() { ask_at(0); }
  void note_queueing(bool enqueues, bool all) {
    enqueues_ = enqueues;
    enqueues_all_ = all;
    ask_at(next_question_);
  }

 private:
  static constexpr uint64_t kRarest = 1024;
  enum class Voters : uint8_t { none, blocking, nonblocking, all };

  void ask_at(uint64_t call) {
    next_question_ = call;
    next_turn_ = enqueues_ ? 0 : call;
  }
  bool votes(Form form) const {
    return voters_ == Voters::all ||
           voters_ == (form == Form::blocking ? Voters::blocking : Voters::nonblocking);
  }

  uint64_t calls_ = 0;  // eligible ones
  uint64_t next_question_;
  uint64_t next_turn_;  // from which no blocking call goes alone
  Voters voters_ = Voters::none;
  bool enqueues_ = false;
  bool enqueues_all_ = false;
};

}  // namespace convoy::mpi
