// Reads what convoy_last_route() says.
#pragma once

#include <string>

namespace convoy::bench {

// Parts that the text lacks are empty.
struct RouteParts {
  // Takes, for example, "engine bcube over pinned: IPC refused" or "stage: small".
  explicit RouteParts(const std::string& words);

  bool on_engine() const { return route == "engine"; }

  std::string route;
  std::string algorithm;
  std::string link;
  std::string reason;
};

}  // namespace convoy::bench
