#pragma once

#include <optional>

#include "engine/call/outcome.h"

namespace convoy::mpi {

// The calling thread's last routed call, for convoy_last_route().
class LastRoute {
 public:
  static void set(const engine::Outcome& outcome) { outcome_ = outcome; }
  static const char* in_words();

 private:
  // With thread_local, each use would first look for an initialiser.
  static __thread std::optional<engine::Outcome> outcome_;
};

}  // namespace convoy::mpi
