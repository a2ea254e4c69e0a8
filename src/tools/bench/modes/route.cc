#include "tools/bench/modes/route.h"

#include <sstream>

namespace convoy::bench {

RouteParts::RouteParts(const std::string& words) {
  const size_t colon = words.find(": ");
  if (colon != std::string::npos) reason = words.substr(colon + 2);
  std::string over;
  std::istringstream(words.substr(0, colon)) >> route >> algorithm >> over >> link;
}

}  // namespace convoy::bench
