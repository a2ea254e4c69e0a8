#pragma once

namespace convoy::bench {

// Prints what Convoy adds to host calls that involve no other rank, and so take MPI next to no
// time.
void print_overhead(int rounds);

}  // namespace convoy::bench
