#pragma once

#include "tools/bench/measure/measure.h"

namespace convoy::bench {

// A self-contained SVG, with the times and the bus bandwidths of each series against its sizes.
std::string as_svg(const std::string& title, const std::vector<Result>& results);

}  // namespace convoy::bench
