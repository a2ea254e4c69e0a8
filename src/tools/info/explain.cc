#include "tools/info/explain.h"

#include <chrono>
#include <iomanip>
#include <set>

#include "base/error.h"
#include "base/settings.h"
#include "base/words.h"
#include "coll/pipeline.h"
#include "coll/scenario.h"
#include "engine/call/options.h"
#include "topology/arrangement.h"

namespace convoy::info {
namespace {

// Ranks fill the nodes in turn, and take a node's GPUs in turn.
class Setup {
 public:
  Setup(const Question& question, const topology::Machine& machine)
      : machine_(machine), has_gpus_(question.link != coll::Link::host && !machine.gpus.empty()) {
    std::vector<std::vector<int>> nodes;
    std::map<int, topology::Arrangement> by_size;
    int first = 0;
    for (const int size : question.nodes) {
      const auto [known, is_new] = by_size.try_emplace(size);
      if (is_new) {
        std::vector<gpu::BusId> gpus(size);
        for (int i = 0; i < size; ++i) gpus[i] = gpu_of(i);
        known->second = arrange(machine, gpus);
      }
      for (int& rank : nodes.emplace_back(known->second.order)) rank += first;
      first += size;
    }
    const topology::Arrangement& lone = by_size.begin()->second;
    cluster = std::make_shared<coll::Cluster>(nodes, lone.shape, lone.radices,
                                              machine.fabrics().describe_fastest(), lone.rings);
  }

  // For two ranks of the first node.
  std::string path(int one, int other, coll::Link link) const {
    if (link != coll::Link::gpu) return "shared memory";
    return has_gpus_ ? name(machine_.link(gpu_of(one), gpu_of(other)).path) : "between GPUs";
  }

  std::shared_ptr<const coll::Cluster> cluster;

 private:
  gpu::BusId gpu_of(int index) const {
    return has_gpus_ ? machine_.gpus[index % machine_.gpus.size()].bus : gpu::kNoBus;
  }

  const topology::Machine& machine_;
  bool has_gpus_;
};

// What the ranks of the first node do together.
struct Totals {
  void add(const coll::Schedule& schedule, int rank, const Setup& setup, coll::Link link) {
    for (const coll::Piece& piece : schedule.pieces) {
      for (const coll::Operand& operand : schedule.operands_of(piece)) {
        const bool shared =
            operand.space == coll::Space::scratch || operand.space > coll::Space::net;
        if (!shared || operand.index == rank) continue;
        bytes[setup.path(rank, operand.index, link)] += schedule.bytes_in_all_rounds(piece);
      }
    }
    std::set<int> remote;
    for (const auto& [transfers, way] : {std::pair(&schedule.sends, "network, out"),
                                         std::pair(&schedule.receives, "network, in")}) {
      for (const coll::Transfer& transfer : *transfers) {
        bytes[way] += schedule.bytes_in_all_rounds(transfer);
        remote.insert(transfer.rank);
      }
    }
    steps = std::max(steps, schedule.steps.size());
    peers = std::max(peers, remote.size());
  }

  std::map<std::string, uint64_t> bytes;
  size_t steps = 0;
  size_t peers = 0;
};

std::string joined(const std::vector<int>& numbers, const char* between) {
  std::string all;
  for (const int number : numbers) all += text(all.empty() ? "" : between, number);
  return all;
}

std::string spell_out(const coll::Choice& choice, const coll::Cluster& cluster) {
  const bool own_radices =
      choice.algorithm == coll::Algorithm::bcube && choice.count == 0 && !cluster.radices().empty();
  return describe(choice) + (own_radices ? "(" + joined(cluster.radices(), "x") + ")" : "");
}

}  // namespace

void explain(const Question& question, const topology::Machine& machine, std::ostream& out) {
  const Setup setup(question, machine);
  const coll::Cluster& cluster = *setup.cluster;
  const uint64_t block =
      divide_up(question.bytes, has_one_vector(question.collective) ? 1 : cluster.ranks());
  const uint64_t scratch = coll::full_scratch_for(question.link, cluster);
  coll::Scenario scenario;
  scenario.collective = question.collective;
  scenario.ranks = cluster.ranks();
  scenario.bytes = [block](int, int) { return block; };
  scenario.pipeline = coll::pipeline_for(question.link, scratch, cluster);
  scenario.cluster = setup.cluster;
  const coll::Selection& selection = engine::default_options()->selection;
  coll::Facts facts{question.collective, question.bytes, &cluster, question.link};
  facts.exposed = question.link == coll::Link::host ||
                  (question.link == coll::Link::gpu && settings().zero_copy);
  std::string remark;
  const coll::Choice choice = selection.choose(facts, &remark);
  facts.may_hand_over = question.link != coll::Link::host;
  const coll::Algorithm first_choice = selection.choose(facts).algorithm;

  const coll::Prediction prediction = predict(facts, choice);

  Totals totals;
  coll::Schedule schedule;
  std::vector<int> order(cluster.size_of(0));
  std::chrono::duration<double, std::milli> planning{};
  for (int i = 0; i < cluster.size_of(0); ++i) {
    order[i] = cluster.member(0, i);
    coll::Problem problem = problem_of(scenario, order[i]);

    const auto start = std::chrono::steady_clock::now();
    plan(problem, choice, schedule);
    planning = std::max<decltype(planning)>(planning, std::chrono::steady_clock::now() - start);
    totals.add(schedule, order[i], setup, question.link);
  }

  const auto row = [&](const std::string& label, const auto&... value) {
    out << "  " << std::left << std::setw(18) << label << text(value...) << "\n";
  };
  out << traits(question.collective).name << " of " << format_bytes(question.bytes) << " on "
      << cluster.ranks() << " ranks, " << cluster.nodes()
      << (cluster.nodes() == 1 ? " node" : " nodes") << ", link=" << name(question.link) << "\n";
  if (question.bytes < settings().threshold) row("route", "MPI's, as it is below CONVOY_THRESHOLD");
  if (coll::least_scratch_for(cluster) > settings().scratch)
    row("route", "staged, unless CONVOY_SCRATCH is raised to ",
        format_bytes(coll::least_scratch_for(cluster)));
  if (is_library(first_choice))
    row("library", name(first_choice), ", or as below where it cannot take the call");
  if (!remark.empty()) row("note", remark);
  row("topology", coll::kShapeNames[static_cast<size_t>(cluster.shape())]);
  row("order on a node", joined(order, " "));
  row("algorithm", spell_out(choice, cluster));
  row("rounds", schedule.rounds, ", up to ", scenario.pipeline.lanes, " at a time");
  out << "The most for any rank of the first node\n";
  row("steps per round", totals.steps);
  row("remote peers", totals.peers);
  if (cluster.nodes() > 1) row("hops in sequence", prediction.hops.count);
  row("scratch", format_bytes(scratch));
  row("time to plan", std::fixed, std::setprecision(3), planning.count(), " ms");
  out << "Bytes of the first node, by link\n";
  for (const auto& [path, bytes] : totals.bytes) row(path, format_bytes(bytes));
  out << "Predicted by the cost model, not measured\n";
  const auto microseconds = [](uint64_t nanoseconds) {
    return text(std::fixed, std::setprecision(1), static_cast<double>(nanoseconds) / 1000, " us");
  };
  each_candidate(facts, [&](const coll::Choice& candidate) {
    row(spell_out(candidate, cluster), microseconds(predict(facts, candidate).nanoseconds()));
  });
  out << "What happens in sequence with " << spell_out(choice, cluster)
      << ", and its predicted time\n";
  for (const auto& [label, term] : {std::pair("hosts' exchanges", prediction.votes),
                                    {"launches", prediction.launches},
                                    {"instructions", prediction.instructions},
                                    {"fences", prediction.fences},
                                    {"signals", prediction.signals},
                                    {"network hops", prediction.hops},
                                    {"bytes on a link", prediction.bytes}}) {
    if (term.count > 0)
      row(label, std::left, std::setw(12), term.count, microseconds(term.nanoseconds));
  }
  row("in all", std::setw(12), "", microseconds(prediction.nanoseconds()));
}

}  // namespace convoy::info
