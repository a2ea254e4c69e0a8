#include "mpi/diagnostics/last_route.h"

namespace convoy::mpi {

__thread std::optional<engine::Outcome> LastRoute::outcome_;

const char* LastRoute::in_words() {
  thread_local std::array<char, 192> words;
  words = {};
  if (outcome_) describe(*outcome_).copy(words.data(), words.size() - 1);
  return words.data();
}

}  // namespace convoy::mpi
