#pragma once

#include "engine/agree/agreement.h"

namespace convoy::engine {

// Runs plans, one at a time, by the rules in coll/schedule.h. Only abandon() waits.
class Executor {
 public:
  virtual ~Executor() = default;

  // All ranks must have finished the plan before. Both arguments last until this one is done.
  virtual void start(const Task& task, const Terms& terms) = 0;
  // Does what can be done now, and returns whether that was anything.
  virtual bool advance() = 0;
  virtual bool done() const = 0;
  virtual bool is_behind_program_stream() = 0;
  // After a failure. The program is free to reuse its buffers once it has the error.
  virtual void abandon(Waiter& waiter) = 0;
};

}  // namespace convoy::engine
