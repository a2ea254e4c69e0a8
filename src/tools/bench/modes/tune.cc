#include "tools/bench/modes/tune.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <set>

#include "base/numbers.h"
#include "base/reason.h"
#include "base/settings.h"
#include "coll/algorithm.h"
#include "config.h"
#include "tools/bench/contenders/through_mpi.h"
#include "tools/bench/measure/progress.h"
#include "tools/bench/modes/route.h"
#include "tools/bench/output/table.h"

namespace convoy::bench {
namespace {

std::vector<std::string> candidates(const Team& team, coll::Collective collective, Memory memory) {
  const coll::Shape shape = team.nodes() > 1 ? coll::Shape::nodes : coll::Shape::mesh;
  std::vector<std::string> found;
  const auto offer = [&](const std::string& words) {
    try {
      if (serves(coll::parse_choice(words), collective, team.ranks(), shape)) {
        found.push_back(words);
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it does not take this number
    }
  };
  for (int i = 0; i < coll::kAlgorithms; ++i) {
    // Few hosts have it, and the others would be told that it is missing.
    if (static_cast<coll::Algorithm>(i) == coll::Algorithm::oneccl && !on_gpu(memory)) continue;
    const char* algorithm = name(static_cast<coll::Algorithm>(i));
    offer(algorithm);
    // Few, since each has a communicator, and all must get their full scratch.
    for (const int number : std::set{1, 2, 4, team.ranks()}) {
      if (team.ranks() > 2 && number <= team.ranks()) offer(text(algorithm, "(", number, ")"));
    }
  }
  return found;
}

// Also false for what cannot differ from the built-in choice, and so could win only by luck.
bool is_another_way(const Result& candidate, const Result& built_in, int ranks) {
  const RouteParts parts(candidate.route);
  if (candidate.contender == name(coll::Algorithm::mpi)) {
    return !parts.on_engine() && RouteParts(built_in.route).on_engine();
  }
  return parts.algorithm == candidate.contender.substr(0, candidate.contender.find('(')) &&
         (ranks > 2 || candidate.route != built_in.route);
}

// It must gain 5% in the median, and something in three turns of four.
bool wins_beyond_noise(const Result& candidate) {
  return candidate.ratio.median < 0.95 && candidate.ratio.upper < 0.99;
}

// The outcome at one size.
struct Finding {
  Case what;
  std::string link;    // empty if nothing took the engine
  std::string winner;  // empty for the built-in choice
  double ratio = 1;
};

std::vector<Finding> findings_in(const std::vector<Result>& results) {
  std::vector<Finding> findings;
  for (const Result& result : results) {
    if (result.contender == results.front().contender) findings.push_back({result.what, "", ""});
    Finding& finding = findings.back();
    if (finding.link.empty()) finding.link = RouteParts(result.route).link;
    if (wins_beyond_noise(result) && result.ratio.median < finding.ratio) {
      finding.winner = result.contender;
      finding.ratio = result.ratio.median;
    }
  }
  return findings;
}

std::string exact_size(uint64_t bytes) {
  if (bytes == 0 || bytes % kKiB != 0) return text(bytes);
  return bytes % kMiB == 0 ? text(bytes / kMiB, "M") : text(bytes / kKiB, "K");
}

// Halfway between two measured sizes, on a logarithmic scale.
uint64_t border(uint64_t below, uint64_t above) {
  const auto middle = static_cast<uint64_t>(
      std::ceil(std::sqrt(static_cast<double>(below) * static_cast<double>(above))));
  const uint64_t rounded = round_down(middle, kKiB);
  return rounded > below ? rounded : middle;
}

// For the findings from `first` to `last`. It reaches a factor of two past the sizes measured, and
// without end past one that no cache holds.
std::string rule_for(const std::vector<Finding>& all, size_t first, size_t last, int ranks) {
  constexpr uint64_t kBeyondCaches = 64 * kMiB;
  const Case& what = all[first].what;
  const auto measured = [&](size_t i) { return i < all.size() && same_series(all[i].what, what); };
  const uint64_t largest = all[last].what.bytes;
  const uint64_t from =
      measured(first - 1) ? border(all[first - 1].what.bytes, what.bytes) : what.bytes / 2;
  const uint64_t to = measured(last + 1) ? border(largest, all[last + 1].what.bytes) : 2 * largest;
  const bool endless = !measured(last + 1) && largest >= kBeyondCaches;
  std::string rule = text(traits(what.collective).name, ", link=", all[first].link,
                          ", ranks=", ranks, ", bytes>=", exact_size(from),
                          endless ? "" : ", bytes<" + exact_size(std::max(to, from + 1)), ": ",
                          all[first].winner, "  #");
  for (size_t i = first; i <= last; ++i) {
    rule += text(i == first ? " " : ", ", std::fixed, std::setprecision(2), 1 / all[i].ratio,
                 "x at ", format_bytes(all[i].what.bytes));
  }
  return rule + "\n";
}

}  // namespace

void check_tunable(const Site& site, const Options& options) {
  if (!site.not_served.empty()) fail("--tune: ", site.not_served);
  if (!settings().algorithm.empty() || !settings().tuning.name.empty() ||
      settings().backend != BackendChoice::convoy) {
    fail(
        "--tune compares with the built-in rules: unset CONVOY_ALGORITHM, CONVOY_TUNING and "
        "CONVOY_BACKEND");
  }
  if (site.team.ranks() == 1) fail("--tune needs at least 2 ranks: start it with mpirun");
  const auto& memories = options.memories;
  const auto on_gpus = std::count_if(memories.begin(), memories.end(), on_gpu);
  const auto on_host = static_cast<ptrdiff_t>(memories.size()) - on_gpus;
  if (on_gpus > 1 || on_host > 1) {
    fail("--tune: a rule cannot tell device from managed memory, nor host from pinned");
  }
  if (on_host > 0 && !settings().host) {
    fail("--tune: host memory takes the engine only with CONVOY_HOST=1",
         site.no_gpu.empty() ? "" : ", and there is no GPU: ", site.no_gpu);
  }
}

std::vector<Result> time_candidates(const Site& site, const Options& options) {
  Table table(site, options);
  Progress progress(site.team, options.progress, options.count_cases());
  std::vector<Result> all;
  for (const Memory memory : options.memories) {
    const auto buffers = site.allocate(memory, options.sizes.back());
    Contenders contenders;
    for (const Case& what : options.cases(memory)) {
      progress.begin(what);
      if (what.bytes == options.sizes.front()) {
        contenders.clear();
        contenders.push_back(make_convoy(site, memory));
        for (const std::string& algorithm : candidates(site.team, what.collective, memory)) {
          contenders.push_back(make_convoy(site, memory, algorithm));
        }
      }
      const auto results = measure(site.team, what, contenders, *buffers, {options.rounds});
      progress.end();
      std::vector<Result> kept;
      std::copy_if(results.begin(), results.end(), std::back_inserter(kept), [&](const Result& r) {
        return &r == results.data() || !r.right || is_another_way(r, results[0], site.team.ranks());
      });
      table.add(kept);
      all.insert(all.end(), kept.begin(), kept.end());
    }
    table.end_series();
  }
  return all;
}

std::string as_rules(const Site& site, const Options& options, const std::vector<Result>& results) {
  const std::vector<Finding> all = findings_in(results);
  if (std::all_of(all.begin(), all.end(), [](const Finding& f) { return f.link.empty(); })) {
    const std::string& route = results.back().route;
    fail("nothing was tuned, since no call took the engine (", route, "). ",
         advice_for(RouteParts(route).reason));
  }
  // A rule for gather also takes gatherv, so one for gatherv must come before it.
  std::array<std::string, 2> rules;
  for (size_t first = 0, last = 0; first < all.size(); first = ++last) {
    const Finding& finding = all[first];
    while (last + 1 < all.size() && same_series(all[last + 1].what, finding.what) &&
           all[last + 1].winner == finding.winner && all[last + 1].link == finding.link) {
      ++last;
    }
    if (finding.winner.empty()) continue;
    const coll::Collective collective = finding.what.collective;
    rules[family(collective) == collective ? 1 : 0] +=
        rule_for(all, first, last, site.team.ranks());
  }
  std::string machine = site.describe();
  std::replace(machine.begin(), machine.end(), '\n', ' ');
  return text("# Rules for CONVOY_TUNING, from convoy-bench --tune of " PACKAGE_STRING ".\n# ",
              machine, "\n# ", name(options.forms[0]), " calls on ", name(options.types[0]),
              ", from ", format_bytes(options.sizes.front()), " to ",
              format_bytes(options.sizes.back()), ", in ", options.rounds,
              " turns. Where there is no rule,\n# nothing beat the built-in choice beyond noise."
              " A comment gives the speed against that choice.\nversion 1\n",
              rules[0], rules[1]);
}

}  // namespace convoy::bench
