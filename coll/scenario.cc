#include "coll/scenario.h"

#include <algorithm>
#include <numeric>

namespace convoy::coll {
namespace {

void fill_blocks(const Scenario& scenario, Problem& problem) {
  const int rank = problem.rank;
  const bool is_root = rank == scenario.root;
  const auto each = [&](const auto& bytes_of) {
    std::vector<uint64_t> blocks(scenario.ranks);
    for (int other = 0; other < scenario.ranks; ++other) blocks[other] = bytes_of(other);
    return blocks;
  };
  const auto all_blocks = [&] { return each([&](int r) { return scenario.bytes(r, r); }); };
  const std::vector<uint64_t> own_block = {scenario.bytes(rank, rank)};
  const std::vector<uint64_t> vector = {scenario.bytes(0, 0)};

  switch (family(scenario.collective)) {
    case Collective::bcast:
      (is_root ? problem.input : problem.output) = vector;
      break;
    case Collective::reduce_scatter:
      problem.input = all_blocks();
      problem.output = own_block;
      break;
    case Collective::gather:
      if (!problem.in_place) problem.input = own_block;
      if (is_root) problem.output = all_blocks();
      break;
    case Collective::scatter:
      if (is_root) problem.input = all_blocks();
      if (!problem.in_place) problem.output = own_block;
      break;
    case Collective::allgather:
      problem.input = own_block;
      problem.output = all_blocks();
      break;
    case Collective::alltoall:
      problem.input = each([&](int to) { return scenario.bytes(rank, to); });
      problem.output = each([&](int from) { return scenario.bytes(from, rank); });
      break;
    default:
      problem.input = vector;
      if (scenario.collective == Collective::reduce && !is_root) break;
      if (scenario.collective == Collective::exscan && rank == 0) break;
      problem.output = vector;
  }
}

void fill_inboxes(const Scenario& scenario, Problem& problem) {
  const Cluster& cluster = *scenario.cluster;
  const int node = cluster.node_of(problem.rank);
  Problem theirs = problem;
  std::vector<uint64_t> inboxes(cluster.size_of(node));
  for (int member = 0; member < cluster.size_of(node); ++member) {
    theirs.rank = cluster.member(node, member);
    for (int sender = 0; sender < cluster.size_of(node); ++sender) {
      const int rank = cluster.member(node, sender);
      theirs.output[rank] = scenario.bytes(rank, theirs.rank);
    }
    find_inboxes(theirs, inboxes.data());
    problem.inboxes.push_back(inboxes[cluster.index_of(problem.rank)]);
  }
}

}  // namespace

Problem problem_of(const Scenario& scenario, int rank) {
  Problem problem;
  problem.collective = scenario.collective;
  problem.ranks = scenario.ranks;
  problem.rank = rank;
  problem.root = scenario.root;
  problem.in_place = scenario.in_place(rank) && scenario.collective != Collective::bcast &&
                     (!traits(scenario.collective).rooted || rank == scenario.root);
  problem.pipeline = scenario.pipeline;
  problem.cluster = scenario.cluster;
  fill_blocks(scenario, problem);
  problem.largest_block = largest_block_of(problem);
  if (traits(scenario.collective).shared_size) return problem;
  for (const auto* blocks : {&problem.input, &problem.output}) {
    problem.largest_total = std::max(problem.largest_total,
                                     std::accumulate(blocks->begin(), blocks->end(), uint64_t{0}));
  }
  if (has_inboxes(scenario.collective)) fill_inboxes(scenario, problem);
  return problem;
}

std::vector<Problem> problems_of(Scenario scenario) {
  if (!scenario.cluster) {
    scenario.cluster = std::make_shared<Cluster>(Cluster::in_blocks({scenario.ranks}));
  }
  std::vector<Problem> problems(scenario.ranks);
  uint64_t largest = 0;
  uint64_t total = 0;
  for (int rank = 0; rank < scenario.ranks; ++rank) {
    problems[rank] = problem_of(scenario, rank);
    largest = std::max(largest, problems[rank].largest_block);
    total = std::max(total, problems[rank].largest_total);
  }
  for (Problem& problem : problems) {
    problem.largest_block = largest;
    problem.largest_total = total;
  }
  return problems;
}

}  // namespace convoy::coll
