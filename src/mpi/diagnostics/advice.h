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
    uint64_t bytes = 0;  // a message counts once, where it is sent
    double seconds = 0;
    uint64_t sent = 0;  // bytes of messages
    uint64_t received = 0;
    double seconds_behind_program = 0;  // of its own work on a GPU

    Amount& operator+=(const Amount& more);
  };

  void add(const engine::Outcome& outcome, const Amount& amount);
  // After all that. No rank has counted them as sent.
  void count_messages_from_hosts();

  std::string in_words() const;
  std::string as_json() const;

 private:
  using Cause = std::pair<Reason, Amount>;
  std::vector<Cause> largest_causes() const;

  Amount all_;
  Amount on_gpus_;
  Amount staged_messages_;
  double seconds_behind_program_ = 0;
  bool any_left_to_mpi_ = false;  // a GPU-aware one
  std::map<Reason, Amount> staged_;
};

}  // namespace convoy::mpi
