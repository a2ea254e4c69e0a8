#pragma once

#include <string>

#include "gpu/device.h"
#include "tools/bench/workload.h"

namespace convoy::bench {

struct Measurement {
  // Medians over the turns, each turn counting as its slowest rank's seconds per call.
  double convoy = 0;
  double mpi = 0;
  std::string route;
  bool right = true;  // on all ranks, in every turn
};

// Collective. On a device, the MPI's time includes copying to pinned memory and back by hand.
Measurement measure(const Workload& workload, gpu::Device* device, int rounds);

}  // namespace convoy::bench
