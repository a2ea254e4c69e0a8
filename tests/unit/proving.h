#pragma once

#include "coll/algorithm.h"
#include "coll/builder.h"
#include "coll/checker/checker.h"
#include "coll/scenario.h"

namespace convoy::coll {

// The ranks are out of order, unless their number divides by 3.
std::shared_ptr<const Cluster> one_node(int ranks);

// The smallest chunks, so that a few hundred bytes per block make several rounds.
Scenario small_scenario(Collective collective, const std::shared_ptr<const Cluster>& cluster,
                        uint64_t bytes);
inline Scenario small_scenario(Collective collective, int ranks, uint64_t bytes) {
  return small_scenario(collective, one_node(ranks), bytes);
}

// Asserts that there is no flaw with empty, tiny and uneven sizes, in place and not.
void prove_sizes(const Choice& choice, Collective collective,
                 const std::shared_ptr<const Cluster>& cluster);
// Likewise, for every collective that the algorithm serves.
void prove_collectives(const Choice& choice, const std::shared_ptr<const Cluster>& cluster);

inline std::vector<Schedule> plan_all(const std::vector<Problem>& problems, const Choice& choice) {
  std::vector<Schedule> schedules(problems.size());
  for (const Problem& problem : problems) plan(problem, choice, schedules[problem.rank]);
  return schedules;
}

inline Proof prove(const Scenario& scenario, const Choice& choice) {
  const std::vector<Problem> problems = problems_of(scenario);
  return check(problems, plan_all(problems, choice));
}

}  // namespace convoy::coll
