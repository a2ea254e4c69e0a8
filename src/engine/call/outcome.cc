#include "engine/call/outcome.h"

#include "base/error.h"

namespace convoy::engine {

const char* name(Route route) {
  constexpr std::array kNames = {"pass", "stage", "engine"};
  return kNames[static_cast<size_t>(route)];
}

const char* Outcome::algorithm_name() const {
  constexpr std::array kProtocols = {"", "pull", "map", "request"};
  return ccl ? name(*ccl) : planned ? name(algorithm) : kProtocols[static_cast<size_t>(protocol)];
}

std::string Outcome::reason_in_words() const {
  if (queueing == Reason::none) return describe(reason);
  return text(describe(reason), reason == Reason::none ? "" : "; ",
              queueing == Reason::queued ? "" : "not queued: ", describe(queueing));
}

std::string describe(const Outcome& outcome) {
  std::string words = name(outcome.route);
  if (*outcome.algorithm_name() != '\0') words += text(" ", outcome.algorithm_name());
  if (*outcome.link_name() != '\0') words += text(" over ", outcome.link_name());
  const std::string reason = outcome.reason_in_words();
  return reason.empty() ? words : text(words, ": ", reason);
}

}  // namespace convoy::engine
