#pragma once

#include "engine/call/options.h"

namespace convoy::engine {

// Keeps the last choice, since calls tend to repeat, and the cost model tries every candidate.
class Chooser {
 public:
  const coll::Choice& choose(const std::shared_ptr<const Options>& options,
                             const coll::Facts& facts) {
    if (options != options_ || facts.tie() != facts_.tie()) {
      choice_ = options->selection.choose(facts);
      options_ = options;
      facts_ = facts;
    }
    return choice_;
  }

 private:
  std::shared_ptr<const Options> options_;
  coll::Facts facts_{};
  coll::Choice choice_;
};

}  // namespace convoy::engine
