#include "tools/bench/modes/self_test.h"

#include <algorithm>
#include <map>

#include "base/reason.h"
#include "tools/bench/contenders/through_mpi.h"
#include "tools/bench/measure/progress.h"
#include "tools/bench/modes/route.h"

namespace convoy::bench {
namespace {

// A line for each series, with a column for each size.
void print_routes(const Options& options, const std::vector<Result>& series) {
  constexpr int kColumn = 40;
  const Case& what = series.front().what;
  const auto print_line = [&](const char* name, const auto& cell) {
    std::printf("%-21s", name);
    for (size_t i = 0; i < series.size(); ++i) {
      std::printf("  %-*s", i + 1 < series.size() ? kColumn : 0, cell(i).c_str());
    }
    std::printf("\n");
  };
  if (what.collective == options.collectives.front()) {
    std::printf("\n%s\n", describe_kind(what).c_str());
    print_line("collective", [&](size_t i) { return format_bytes(options.sizes[i]); });
  }
  print_line(traits(what.collective).name, [&](size_t i) {
    const Result& result = series[i];
    return text(result.route.empty() ? "-" : result.route, result.right ? "" : "  WRONG RESULT");
  });
  std::fflush(stdout);
}

std::vector<std::string> advice(const Site& site, const Options& options,
                                const std::vector<Result>& results) {
  std::vector<std::string> lines;
  if (!site.not_served.empty()) lines.push_back(site.not_served + ".");
  if (!site.no_gpu.empty()) {
    lines.push_back(
        text("No GPU was found (", site.no_gpu,
             "), so only host memory was tested. Check that the job was given GPUs, that the "
             "driver's library can be loaded, and that convoy-info lists a GPU back end."));
  }
  if (site.team.ranks() == 1) lines.emplace_back("One rank tests no link. Start more with mpirun.");

  std::map<std::string, int> missed;
  int wrong_in_mpi = 0;
  for (const Result& result : results) {
    const RouteParts parts(result.route);
    // Small calls are meant to stay off the engine.
    if (!parts.reason.empty() && result.what.bytes >= options.sizes.back()) ++missed[parts.reason];
    if (!result.right && !parts.on_engine()) ++wrong_in_mpi;
  }
  for (const auto& [reason, cases] : missed) {
    const std::string remedy = advice_for(reason);
    if (remedy.empty()) continue;
    lines.push_back(text(reason, " (", cases, " of the largest cases): ", remedy));
  }
  if (wrong_in_mpi > 0) {
    lines.push_back(text("The MPI underneath made the calls of ", wrong_in_mpi,
                         " wrong cases. See whether they are wrong with CONVOY_DISABLE=1 too, and "
                         "if so, update it. The manual's page on limits lists its known faults."));
  }
  return lines;
}

void print_verdict(const Site& site, const Options& options, const std::vector<Result>& results) {
  const std::vector<std::string> lines = advice(site, options, results);
  std::puts(lines.empty() ? "\nNo fast path is missing." : "\nWhat to change:");
  for (const std::string& line : lines) std::printf("- %s\n", line.c_str());
  const auto wrong =
      std::count_if(results.begin(), results.end(), [](const Result& r) { return !r.right; });
  std::puts((wrong == 0 ? text("All ", results.size(), " cases gave the right result.")
                        : text(wrong, " of ", results.size(), " cases gave a WRONG RESULT."))
                .c_str());
}

}  // namespace

std::vector<Result> self_test(const Site& site, const Options& options) {
  const bool prints = site.team.prints();
  if (prints) std::puts(site.describe().c_str());
  Progress progress(site.team, options.progress, options.count_cases());
  std::vector<Result> all;
  for (const Memory memory : options.memories) {
    const auto buffers = site.allocate(memory, options.sizes.back());
    Contenders convoy;
    convoy.push_back(make_convoy(site, memory));
    std::vector<Result> series;
    for (const Case& what : options.cases(memory)) {
      progress.begin(what);
      const auto results = measure(site.team, what, convoy, *buffers, {1, true});
      progress.end();
      series.insert(series.end(), results.begin(), results.end());
      if (series.size() < options.sizes.size()) continue;
      if (prints) print_routes(options, series);
      all.insert(all.end(), series.begin(), series.end());
      series.clear();
    }
  }
  if (prints) print_verdict(site, options, all);
  return all;
}

}  // namespace convoy::bench
