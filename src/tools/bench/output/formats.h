// Results for programs to read. docs/benchmark.md describes the fields.
#pragma once

#include "tools/bench/measure/measure.h"

namespace convoy::bench {

std::string as_csv(const Site& site, int rounds, const std::vector<Result>& results);
std::string as_json(const Site& site, int rounds, const std::vector<Result>& results);

}  // namespace convoy::bench
