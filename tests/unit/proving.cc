#include "tests/unit/proving.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "base/numbers.h"

namespace convoy::coll {
namespace {

using C = Collective;

// Whether blocks may differ in size.
bool is_uneven(C collective) {
  return !traits(collective).shared_size || collective == C::allgatherv ||
         collective == C::reduce_scatter;
}

}  // namespace

std::shared_ptr<const Cluster> one_node(int ranks) {
  std::vector<int> order(ranks);
  std::iota(order.begin(), order.end(), 0);
  if (ranks % 3 != 0) std::shuffle(order.begin(), order.end(), std::mt19937(ranks));
  return std::make_shared<Cluster>(std::vector<std::vector<int>>{order});
}

Scenario small_scenario(Collective collective, const std::shared_ptr<const Cluster>& cluster,
                        uint64_t bytes) {
  Scenario scenario;
  scenario.collective = collective;
  scenario.ranks = cluster->ranks();
  scenario.bytes = [bytes](int, int) { return bytes; };
  const uint64_t slots =
      cluster->nodes() == 1 ? 2 * cluster->ranks() : least_lane_bytes(*cluster) / kSmallestChunk;
  scenario.pipeline = {2, slots * kChunkAlignment, kChunkAlignment, kChunkAlignment};
  scenario.cluster = cluster;
  return scenario;
}

void prove_sizes(const Choice& choice, C collective,
                 const std::shared_ptr<const Cluster>& cluster) {
  const int ranks = cluster->ranks();
  const bool one_vector = has_one_vector(collective);
  const bool splits_vector =
      choice.algorithm == Algorithm::bcube || choice.algorithm == Algorithm::ring ||
      choice.algorithm == Algorithm::spread || choice.algorithm == Algorithm::butterfly ||
      choice.algorithm == Algorithm::hierarchical;
  // With chunks of 128 bytes and two lanes, the last size uses a lane again and ends unevenly.
  const uint64_t several_rounds =
      (one_vector && splits_vector ? 256 * cluster->nodes() * cluster->widest() : 256) + 45;
  int variant = ranks;
  for (const uint64_t size : {uint64_t{0}, uint64_t{3}, several_rounds}) {
    // Few ranks get every variant; more ranks take turns, to keep the test quick.
    for (int i = 0; i < (ranks <= 12 ? 3 : size == several_rounds ? 2 : 1); ++i) {
      const int placing = ++variant % 3;
      Scenario scenario = small_scenario(collective, cluster, size);
      scenario.root = (variant * 5) % ranks;
      scenario.in_place = [=](int rank) { return placing == 2 ? rank % 2 == 1 : placing == 1; };
      if (is_uneven(collective)) {
        scenario.bytes = [=](int from, int to) {
          // In place, an all-to-all sends and receives the same amounts.
          const uint64_t draw = placing == 0 ? mix(mix(ranks, from), to) : mix(ranks, from + to);
          return draw % 4 == 0 ? 0 : size - (draw >> 8U) % (size + 1) * (draw % 4 / 2);
        };
      }
      while (!fits(choice, collective, *cluster, scenario.pipeline.lane_bytes))
        scenario.pipeline.lane_bytes *= 2;
      const std::vector<Problem> problems = problems_of(scenario);
      if (choice.algorithm == Algorithm::direct &&
          !std::all_of(problems.begin(), problems.end(), can_work_directly))
        continue;
      ASSERT_EQ(check(problems, plan_all(problems, choice)).flaw, "")
          << traits(collective).name << " on " << ranks << " ranks, " << size << " bytes, root "
          << scenario.root << ", in-place variant " << placing;
    }
  }
}

void prove_collectives(const Choice& choice, const std::shared_ptr<const Cluster>& cluster) {
  for (size_t c = 0; c < kCollectives.size(); ++c) {
    const auto collective = static_cast<C>(c);
    // Planners see alltoallw as they see alltoallv.
    if (!serves(choice.algorithm, collective) || collective == C::alltoallw) continue;
    ASSERT_NO_FATAL_FAILURE(prove_sizes(choice, collective, cluster));
  }
}

}  // namespace convoy::coll
