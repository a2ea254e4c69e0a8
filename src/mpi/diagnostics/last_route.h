// The calling thread's last routed call, for convoy_last_route().
#pragma once

#include <array>
#include <optional>

#include "engine/call/outcome.h"

namespace convoy::mpi {

inline thread_local std::optional<engine::Outcome> last_route;

inline void set_last_route(const engine::Outcome& outcome) { last_route = outcome; }

inline const char* describe_last_route() {
  thread_local std::array<char, 128> words;
  words = {};
  if (last_route) describe(*last_route).copy(words.data(), words.size() - 1);
  return words.data();
}

}  // namespace convoy::mpi
