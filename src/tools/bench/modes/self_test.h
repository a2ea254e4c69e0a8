#pragma once

#include "tools/bench/measure/measure.h"
#include "tools/bench/measure/options.h"

namespace convoy::bench {

// Collective. Checks Convoy's results, and prints their routes and what to change.
std::vector<Result> self_test(const Site& site, const Options& options);

}  // namespace convoy::bench
