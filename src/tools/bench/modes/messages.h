#pragma once

#include "tools/bench/measure/measure.h"
#include "tools/bench/measure/options.h"

namespace convoy::bench {

// Both are collective, and print a table.
// A ping-pong, and an exchange round a ring by messages and by a neighbour collective.
std::vector<Result> time_messages(const Site& site, const Options& options);
// The halo of a box with 26 neighbours, in three ways, alone and beside the box's interior; and
// alone in a stream and in a graph.
std::vector<Result> time_halos(const Site& site, const Options& options);

}  // namespace convoy::bench
