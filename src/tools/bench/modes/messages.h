#pragma once

#include "tools/bench/measure/options.h"
#include "tools/bench/setup/site.h"

namespace convoy::bench {

// Collective. Prints a table, and throws a SharedError after a wrong result.
void time_messages(const Site& site, const Options& options);

}  // namespace convoy::bench
