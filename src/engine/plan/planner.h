#pragma once

#include "coll/selection.h"
#include "engine/call/task.h"
#include "engine/plan/pipeline.h"

namespace convoy::engine {

// Fits one rank's calls to scratch. It keeps the last schedule, since calls tend to repeat.
class Planner {
 public:
  // Plans as if scratch were not short, and returns how much that takes. All ranks get the same.
  uint64_t plan(Task& task, const coll::Choice& choice, coll::Link link);
  // The schedule for the call that was planned last, if each rank has only so much. Its sums have
  // the same bits either way.
  const coll::Schedule& fit(Task& task, uint64_t scratch);
  const Encoding& encoding() const { return encoding_; }

 private:
  struct Planned {
    void update(const coll::Problem& new_problem, const coll::Choice& new_choice);

    coll::Problem problem;
    coll::Choice choice;
    coll::Schedule schedule;
  };

  // A strided input is packed into as much room again, after the lanes.
  uint64_t scratch_per_lane_byte(const Task& task) const {
    return encoding_.stretch * (task.strided ? 2 : 1);
  }

  Encoding encoding_;
  Planned full_;
  Planned squeezed_;
  uint64_t needed_ = 0;
};

}  // namespace convoy::engine
