#include <initializer_list>

#include "base/error.h"
#include "base/words.h"
#include "coll/algorithm.h"
#include "coll/algorithms/algorithms.h"

namespace convoy::coll {
namespace {

constexpr uint32_t set_of(std::initializer_list<Collective> families) {
  uint32_t set = 0;
  for (const Collective member : families) set |= 1U << static_cast<unsigned>(member);
  return set;
}

struct Entry {
  const char* name;
  void (*plan)(const Problem&, const Choice&, Builder&);
  uint32_t families;
  size_t most_numbers;
  uint64_t least_number;
  bool within_a_node = true;
  bool across_nodes = false;
};

using C = Collective;
constexpr uint32_t kSymmetric = set_of({C::allreduce, C::reduce_scatter, C::allgather});

constexpr std::array<Entry, kAlgorithms> kEntries = {{
    {"bcube", plan_bcube, kSymmetric, Choice::kMaxNumbers, 2},
    {"ring", plan_ring, kSymmetric, 0, 0, true, true},
    {"onestep", plan_onestep, set_of({C::allreduce, C::reduce, C::scan, C::exscan}), 0, 0},
    {"tree", plan_tree, set_of({C::bcast, C::reduce}), 1, 1},
    {"spread", plan_spread, set_of({C::bcast, C::reduce}), 0, 0},
    {"pairwise", plan_pairwise, set_of({C::alltoall, C::gather, C::scatter}), 1, 1, true, true},
    {"scan", plan_scan, set_of({C::scan, C::exscan}), 0, 0, true, true},
    {"hierarchical", plan_hierarchical, ~0U, 1, 1, false, true},
    {"direct", plan_direct, ~set_of({C::scan, C::exscan}), 0, 0},
    {"push", plan_push, ~0U, 0, 0},
    {"twoshot", plan_twoshot, set_of({C::allreduce}), 0, 0},
    {"butterfly", plan_butterfly, set_of({C::allreduce}), 1, 2, false, true},
    {"mpi", nullptr, ~0U, 0, 0, true, true},
    {"nccl", nullptr, ~set_of({C::scan, C::exscan}), 0, 0, true, true},
    {"rccl", nullptr, ~set_of({C::scan, C::exscan}), 0, 0, true, true},
    {"oneccl", nullptr, kSymmetric | set_of({C::bcast, C::reduce}), 0, 0, true, true},
}};

const Entry& entry(Algorithm algorithm) { return kEntries[static_cast<size_t>(algorithm)]; }

Algorithm parse_algorithm(const std::string& word) {
  std::string names;
  for (size_t i = 0; i < kEntries.size(); ++i) {
    if (word == kEntries[i].name) return static_cast<Algorithm>(i);
    names += text(i == 0 ? "" : ", ", kEntries[i].name);
  }
  fail("'", word, "' is not one of the algorithms ", names);
}

// On one rank every collective is a copy, or nothing.
void plan_alone(const Problem& problem, Builder& b) {
  b.cut_blocks(1);
  b.step(0);
  if (problem.in_place || problem.input.empty() || problem.output.empty()) return;
  const Part all = b.block(0, problem.input[0]);
  b.piece(all).from(b.input(all)).to(b.output(all));
}

}  // namespace

const char* name(Algorithm algorithm) { return entry(algorithm).name; }

Choice parse_choice(const std::string& words) {
  constexpr uint64_t kLargestNumber = 1U << 20U;
  const size_t open = words.find('(');
  Choice choice;
  choice.algorithm = parse_algorithm(tidy(words.substr(0, open)));
  if (open == std::string::npos) return choice;

  if (words.back() != ')') fail("'", words, "' lacks a closing bracket at its end");
  const Entry& rules = entry(choice.algorithm);
  const auto numbers = split(words.substr(open + 1, words.size() - open - 2), "x,");
  if (numbers.size() > rules.most_numbers) {
    fail(rules.name, " takes at most ", rules.most_numbers, " numbers, not ", numbers.size());
  }
  for (const std::string& word : numbers) {
    const uint64_t number = parse_number(word);
    if (number < rules.least_number || number > kLargestNumber) {
      fail(rules.name, " takes numbers from ", rules.least_number, " to ", kLargestNumber, ", not ",
           number);
    }
    choice.numbers[choice.count++] = static_cast<int>(number);
  }
  return choice;
}

std::string describe(const Choice& choice) {
  std::string words = name(choice.algorithm);
  for (int i = 0; i < choice.count; ++i) words += text(i == 0 ? "(" : "x", choice.numbers[i]);
  return choice.count == 0 ? words : words + ")";
}

bool serves(Algorithm algorithm, Collective collective) {
  return (entry(algorithm).families & set_of({family(collective)})) != 0;
}

bool serves(const Choice& choice, Collective collective, int ranks, Shape shape) {
  const Entry& rules = entry(choice.algorithm);
  const bool reaches = shape == Shape::nodes ? rules.across_nodes : rules.within_a_node;
  if (!reaches || !serves(choice.algorithm, collective)) return false;
  if (choice.count <= 1) return true;
  // Several numbers are radices, which must multiply to the number of ranks.
  for (int i = 0; i < choice.count; ++i) {
    if (ranks % choice.numbers[i] != 0) return false;
    ranks /= choice.numbers[i];
  }
  return ranks == 1;
}

bool can_work_directly(const Problem& problem) {
  // In place, these would overwrite what another rank has yet to read.
  const Collective kind = family(problem.collective);
  return !problem.in_place || (kind != C::reduce_scatter && kind != C::alltoall);
}

bool combines_at_once(const Choice& choice, const Cluster& cluster) {
  const int ranks = cluster.ranks();
  switch (choice.algorithm) {
    case Algorithm::onestep:
    case Algorithm::direct:
    case Algorithm::push:
    case Algorithm::twoshot:
      return true;
    case Algorithm::bcube:
      return choice.count == 0 ? cluster.radices().size() <= 1 : choice.numbers[0] >= ranks;
    case Algorithm::tree:
      return choice.number_or(2) >= ranks - 1;
    default:
      return ranks <= 2;
  }
}

bool relays(const Choice& choice) { return choice.algorithm == Algorithm::hierarchical; }

bool fits(const Choice& choice, Collective collective, const Cluster& cluster,
          uint64_t lane_bytes) {
  return !relays(choice) || family(collective) != C::alltoall ||
         slots_for_bundles(choice, cluster) * kSmallestChunk <= lane_bytes;
}

uint64_t least_lane_bytes(const Cluster& cluster) {
  // A ring takes 4 slots for each rank, and a rank that has a node to itself takes 3 for each part.
  // A scan takes a few more on very few nodes.
  return 4 * kSmallestChunk * std::max(cluster.nodes(), 4) * cluster.widest();
}

void plan(const Problem& problem, const Choice& choice, Schedule& schedule) {
  Builder builder(problem, schedule);
  if (problem.ranks == 1) {
    plan_alone(problem, builder);
  } else {
    entry(choice.algorithm).plan(problem, choice, builder);
  }
}

}  // namespace convoy::coll
