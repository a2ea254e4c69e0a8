#pragma once

#include "tools/bench/measure/measure.h"
#include "tools/bench/measure/options.h"

namespace convoy::bench {

// Throws an Error if the settings or options make tuning pointless.
void check_tunable(const Site& site, const Options& options);

// Collective. Times the built-in choice beside every candidate, and prints the table. The results
// of a case start with the built-in choice's, and lack the candidates that did not really run.
std::vector<Result> time_candidates(const Site& site, const Options& options);

// The text of a file for CONVOY_TUNING. Throws an Error if no call took the engine.
std::string as_rules(const Site& site, const Options& options, const std::vector<Result>& results);

}  // namespace convoy::bench
