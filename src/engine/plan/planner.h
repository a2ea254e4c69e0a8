#pragma once

#include "coll/pipeline.h"
#include "engine/call/task.h"
#include "engine/plan/plan.h"

namespace convoy::engine {

// Fits one rank's calls to scratch. It keeps the last plan, since calls tend to repeat. A
// persistent request has a planner to itself, and so is planned once.
class Planner {
 public:
  // Plans as if scratch were not short, and returns how much that takes. All ranks get the same.
  uint64_t plan(Task& task, const coll::Choice& choice, coll::Link link);
  // For the call that was planned last, if each rank has only so much. Its sums have the same bits
  // either way.
  std::shared_ptr<const Plan> fit(Task& task, uint64_t scratch);
  // Likewise, with rounds no larger than that allows, even if they use no scratch.
  std::shared_ptr<const Plan> squeeze(Task& task, uint64_t scratch);

 private:
  std::shared_ptr<Plan> full_;
  std::shared_ptr<Plan> squeezed_;
  uint64_t needed_ = 0;
};

}  // namespace convoy::engine
