// What the report opens with: how much stayed on the GPUs, and what kept the rest from it.
#pragma once

#include <map>
#include <vector>

#include "engine/call/outcome.h"

namespace convoy::mpi {

class Advice {
 public:
  // Of all ranks together.
  struct Amount {
    uint64_t calls = 0;
    uint64_t bytes = 0;
    double seconds = 0;

    Amount& operator+=(const Amount& more);
  };

  void add(const engine::Outcome& outcome, const Amount& amount);

  std::string in_words() const;
  std::string as_json() const;

 private:
  using Cause = std::pair<engine::Reason, Amount>;
  std::vector<Cause> largest_causes() const;

  Amount all_;
  Amount on_gpus_;
  bool any_left_to_mpi_ = false;  // a GPU-aware one
  std::map<engine::Reason, Amount> staged_;
};

}  // namespace convoy::mpi
