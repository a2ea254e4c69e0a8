#pragma once

#include "coll/algorithm.h"
#include "coll/builder.h"
#include "coll/checker/checker.h"
#include "coll/checker/scenario.h"

namespace convoy::coll {

// The smallest windows, so that a few hundred bytes per block make several rounds.
inline Scenario small_scenario(Collective collective, int ranks, uint64_t bytes) {
  Scenario scenario;
  scenario.collective = collective;
  scenario.ranks = ranks;
  scenario.bytes = [bytes](int, int) { return bytes; };
  scenario.pipeline = {2, 2 * kWindowAlignment * ranks, kWindowAlignment, kWindowAlignment};
  return scenario;
}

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
