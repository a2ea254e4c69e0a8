#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/bench/contenders/contender.h"
#include "tools/bench/setup/interior.h"

namespace convoy::bench {

struct Spread {
  double least = 0;
  double lower = 0;  // quartile
  double median = 0;
  double upper = 0;
  double most = 0;
};

Spread spread_of(std::vector<double> values);

// Of one contender in one case.
struct Result {
  Case what;
  std::string contender;
  Spread seconds;  // over the turns
  Spread ratio;    // of its time to the first contender's in the same turn
  // In bytes per second, as nccl-tests defines them.
  double algorithm_bandwidth = 0;
  double bus_bandwidth = 0;
  std::optional<double> overlap;  // from 0 to 1; for a collective with a request, or an interior
  std::string route;              // on this rank
  bool right = true;              // on all ranks, in every call
  // With copies, in a halo step: the median of the busiest rank.
  std::optional<double> launches{};
};

struct Effort {
  int rounds;
  bool only_checks = false;  // one call in each turn, and no overlap
};

// Collective. The contenders take turns; one that has no such call gets no result.
std::vector<Result> measure(const Team& team, const Case& asked, const Contenders& contenders,
                            Buffers& buffers, Effort effort);

struct Entrant {
  std::string name;
  Call call;
};
// Likewise, for calls that are ready. The `interior`, if any, runs beside each.
std::vector<Result> measure(const Team& team, const Case& what, const Payload& payload,
                            const std::vector<Entrant>& entrants, Buffers& buffers, Effort effort,
                            Interior* interior = nullptr);

bool all_right(const std::vector<Result>& results);

}  // namespace convoy::bench
