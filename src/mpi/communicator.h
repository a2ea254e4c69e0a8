#pragma once

#include <mpi.h>

#include <memory>
#include <optional>

#include "engine/engine.h"
#include "mpi/call.h"
#include "mpi/handle_cache.h"

namespace convoy::mpi {

// Convoy's state for one communicator. It lives as long as the handle, and is not inherited by
// duplicates. MPI lets only one thread at a time make collective calls on a communicator.
class Communicator {
 public:
  // Null for a null handle, and when MPI is not running.
  static Communicator* of(MPI_Comm handle) {
    Communicator* known = cache_.find(handle);
    return known != nullptr ? known : look_up(handle);
  }
  static Communicator* cached(MPI_Comm handle) { return cache_.find(handle); }
  static void disarm_all();

  const Membership& membership() const { return membership_; }

  // To be called on every rank at every eligible blocking call, with whether this rank's buffers
  // make the engine worth having. Returns the engine if the communicator is armed.
  engine::Engine* engine_for_call(bool wanted) {
    if (engine_) return engine_.get();
    wanted_ |= wanted;
    if (++eligible_calls_ == next_question_) ask();
    return engine_.get();
  }
  // In its place, for a call that needs no engine. Returns false, and does nothing, if the call
  // has to ask or vote.
  bool count_call_unless_it_asks() {
    if (engine_ || eligible_calls_ + 1 == next_question_) return false;
    ++eligible_calls_;
    return true;
  }
  // Without asking.
  engine::Engine* engine() const { return engine_.get(); }
  engine::Reason why_unarmed() const { return why_unarmed_; }

  // Storage that calls reuse.
  engine::Task task;

 private:
  explicit Communicator(MPI_Comm handle);
  static Communicator* look_up(MPI_Comm handle);
  static int forget(MPI_Comm handle, int key, void* attribute, void* extra);
  void ask();
  void arm(engine::Resources& resources);

  static inline HandleCache<MPI_Comm, Communicator> cache_;

  MPI_Comm handle_;
  Membership membership_;
  uint64_t eligible_calls_ = 0;
  uint64_t next_question_ = 1;
  bool wanted_ = false;
  engine::Reason why_unarmed_ = engine::Reason::not_armed;
  std::unique_ptr<engine::Engine> engine_;
};

}  // namespace convoy::mpi
