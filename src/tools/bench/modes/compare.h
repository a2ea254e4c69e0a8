#pragma once

#include "tools/bench/measure/measure.h"
#include "tools/bench/measure/options.h"

namespace convoy::bench {

// Collective. Times Convoy beside its peers, and prints the table.
std::vector<Result> compare_with_peers(const Site& site, const Options& options);

}  // namespace convoy::bench
