#pragma once

#include "coll/algorithm.h"

namespace convoy::engine {

// How a reduction's numbers lie in scratch.
struct Encoding {
  bool partial = false;  // in their wide form and not yet scaled, as some are partial results
  uint64_t stretch = 1;  // bytes there for each byte of the program's
};

// What one rank does for a call. It holds no address, so it serves any buffers and any executor,
// and it never changes while anybody holds it.
struct Plan {
  coll::Problem problem;
  coll::Choice choice;
  Encoding encoding;
  coll::Schedule schedule;
};

}  // namespace convoy::engine
