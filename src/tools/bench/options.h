#pragma once

#include <string>
#include <vector>

#include "coll/collective.h"

namespace convoy::bench {

struct Options {
  std::vector<coll::Collective> collectives;
  std::vector<uint64_t> sizes;
  std::string memory = "auto";
  int rounds = 15;
  bool overhead = false;
  bool help = false;
};

// Throws an Error that names a bad argument.
Options parse_options(const std::vector<std::string>& words);

extern const char* const kUsage;

}  // namespace convoy::bench
