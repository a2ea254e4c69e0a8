// Finds rings among GPUs of which each is linked only to some others.
#pragma once

#include <vector>

#include "coll/cluster.h"

namespace convoy::topology {

// The number of links from each GPU to each other.
using Widths = std::vector<std::vector<int>>;

// The ring whose narrowest link is the widest, and among those, that with the most links in all.
coll::Ring widest_ring(Widths widths);

// As many as it finds, of which no two take a link in the same direction. None if there are too
// many GPUs.
coll::Rings disjoint_rings(Widths widths);

}  // namespace convoy::topology
