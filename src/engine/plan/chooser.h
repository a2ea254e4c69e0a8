#pragma once

#include "base/log.h"
#include "engine/call/options.h"

namespace convoy::engine {

// Keeps the last choice, since calls tend to repeat, and the cost model tries every candidate.
class Chooser {
 public:
  explicit Chooser(int rank) : speaks_(rank == 0) {}

  const coll::Choice& choose(const std::shared_ptr<const Options>& options,
                             const coll::Facts& facts) {
    if (options != options_ || facts.tie() != facts_.tie()) {
      std::string remark;
      choice_ = options->selection.choose(facts, speaks_ ? &remark : nullptr);
      if (!remark.empty()) say_once(remark);
      options_ = options;
      facts_ = facts;
    }
    return choice_;
  }

 private:
  bool speaks_;
  std::shared_ptr<const Options> options_;
  coll::Facts facts_{};
  coll::Choice choice_;
};

}  // namespace convoy::engine
