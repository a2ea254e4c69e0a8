#include "engine/agree/ballot.h"

#include <gtest/gtest.h>

#include "coll/scenario.h"

namespace convoy::engine {
namespace {

using coll::Collective;

std::vector<Task> tasks_for(Collective collective, bool in_place = false) {
  coll::Scenario scenario;
  scenario.collective = collective;
  scenario.ranks = 3;
  scenario.root = 1;
  scenario.bytes = [](int from, int to) { return 100 + from + to; };
  scenario.in_place = [=](int) { return in_place; };
  std::vector<Task> tasks(3);
  for (const coll::Problem& problem : problems_of(scenario)) {
    tasks[problem.rank].problem = problem;
    tasks[problem.rank].bytes = 100;
  }
  return tasks;
}

Decision decide(const std::vector<Task>& tasks, std::array<Processor, 3> stances,
                Policy policy = {}) {
  Tally all;
  for (int rank = 0; rank < 3; ++rank) {
    Tally ballot = ballot_for(tasks[rank]);
    ballot.sign(stances[rank], rank, rank);
    if (rank == 0) all = ballot;
    if (rank > 0) all.include(ballot);
  }
  return engine::decide(all, policy);
}

constexpr std::array kAllGpu = {Processor::gpu, Processor::gpu, Processor::gpu};

TEST(Vote, PicksTheLinkThatAllRanksCanReach) {
  const std::vector<Task> tasks = tasks_for(Collective::alltoallv);
  EXPECT_EQ(decide(tasks, kAllGpu).link, coll::Link::gpu);
  EXPECT_EQ(decide(tasks, {Processor::gpu, Processor::idle, Processor::gpu}).link, coll::Link::gpu);
  EXPECT_EQ(decide(tasks, {Processor::gpu, Processor::host, Processor::gpu}).link,
            coll::Link::pinned);
  const std::array hosts = {Processor::host, Processor::host, Processor::idle};
  EXPECT_EQ(decide(tasks, hosts).reason, Reason::host_memory);
  EXPECT_TRUE(decide(tasks, hosts, {100, true}).engine);
  EXPECT_EQ(decide(tasks, kAllGpu, {101, false}).reason, Reason::small);
}

TEST(Vote, DeclinesACallWhoseArgumentsDoNotMatch) {
  for (size_t c = 0; c < coll::kCollectives.size(); ++c) {
    for (const bool in_place : {false, true}) {
      SCOPED_TRACE(coll::kCollectives[c].name);
      std::vector<Task> tasks = tasks_for(static_cast<Collective>(c), in_place);
      ASSERT_TRUE(decide(tasks, kAllGpu).engine);
      coll::Problem& problem = tasks[2].problem;
      ++(problem.input.empty() ? problem.output : problem.input)[0];
      EXPECT_EQ(decide(tasks, kAllGpu).reason, Reason::ranks_disagree);
    }
  }
}

}  // namespace
}  // namespace convoy::engine
