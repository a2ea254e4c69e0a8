#pragma once

#include "engine/plan/device_plan_writer.h"

namespace convoy::engine {

// Lets a rank take part in a queued call whose kernel cannot work on its buffers: it launches one
// round at a time, between copies to and from a buffer of fixed size. The other ranks need not
// know.
class Bounce {
 public:
  struct Sides {
    bool input;
    bool output;
  };
  // Gets a place in the bounce buffer, counted from its start.
  using Copy = FunctionRef<void(uint64_t place, const gpu::Operand& user, uint64_t bytes)>;

  // Those that are misaligned, or have gaps that the kernel cannot follow.
  static Sides needed_by(const Task& task, bool has_tables);
  // The most that a round takes of either side, on any rank.
  static uint64_t bytes_per_side(const Plan& plan);

  // Restates the call for a buffer of twice that. The first two arguments last until its end.
  void begin(const Plan& plan, const Task& task, Sides sides, char* buffer);
  const Plan& plan() const { return bounced_plan_; }
  const Task& task() const { return bounced_task_; }

  // Takes the parameters that were written for those two.
  gpu::RunParameters for_round(uint64_t round, gpu::RunParameters parameters) const;
  void before(uint64_t round, Copy copy) const { each_copy(round, false, copy); }
  void after(uint64_t round, Copy copy) const { each_copy(round, true, copy); }

 private:
  bool takes(coll::Space space) const {
    return space == coll::Space::input ? sides_.input
                                       : space == coll::Space::output && sides_.output;
  }
  void each_copy(uint64_t round, bool results, Copy copy) const;

  const Plan* plan_ = nullptr;
  const Task* task_ = nullptr;
  Sides sides_{};
  char* buffer_ = nullptr;
  Plan bounced_plan_;
  Task bounced_task_;
};

}  // namespace convoy::engine
