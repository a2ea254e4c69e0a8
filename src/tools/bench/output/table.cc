#include "tools/bench/output/table.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <iomanip>

namespace convoy::bench {
namespace {

std::string percent(double share) { return text(std::lround(100 * share), "%"); }

std::string with_decimals(double value, int decimals) {
  return text(std::fixed, std::setprecision(decimals), value);
}

void print_row(const std::array<std::string, 10>& cells) {
  constexpr std::array kWidths = {-20, 9, -12, 11, 6, 8, 8, 6, 7, 0};
  std::ostringstream row;
  for (size_t i = 0; i < cells.size(); ++i) {
    row << (i == 0 ? "" : "  ") << (kWidths[i] < 0 ? std::left : std::right)
        << std::setw(std::abs(kWidths[i])) << cells[i];
  }
  const std::string line = row.str();
  std::printf("%s\n", line.substr(0, line.find_last_not_of(' ') + 1).c_str());
  std::fflush(stdout);
}

}  // namespace

std::vector<std::string> contenders_in(const std::vector<Result>& results) {
  std::vector<std::string> names;
  for (const Result& result : results) {
    if (std::find(names.begin(), names.end(), result.contender) == names.end()) {
      names.push_back(result.contender);
    }
  }
  return names;
}

Table::Table(const Site& site, const Options& options) {
  const std::vector<std::string> files = options.files();
  shown_ = site.team.prints() && std::find(files.begin(), files.end(), "-") == files.end();
  if (!shown_) return;
  std::printf(
      "%s\nMedians of %d turn%s. Bandwidths are in GB/s. A ratio above 1 means that Convoy is "
      "faster.\n",
      site.describe().c_str(), options.rounds, options.rounds == 1 ? "" : "s");
}

void Table::add(const std::vector<Result>& results) {
  if (!shown_ || results.empty()) return;
  const Case& what = results.front().what;
  if (!series_.empty() && !same_series(series_.front().what, what)) end_series();
  if (describe_kind(what) != kind_) {
    kind_ = describe_kind(what);
    std::printf("\n%s\n", kind_.c_str());
    print_row({what.pattern.empty() ? "collective" : "case", "size", "contender", "time us",
               "spread", "algbw", what.box > 0 ? "launches" : "busbw", "ratio", "overlap",
               "route"});
  }
  for (const Result& r : results) {
    const bool first = &r == &results.front();
    print_row({name(what), describe_size(what), r.contender,
               with_decimals(r.seconds.median * 1e6, 2),
               percent((r.seconds.upper - r.seconds.lower) / r.seconds.median),
               with_decimals(r.algorithm_bandwidth / 1e9, 2),
               what.box == 0 ? with_decimals(r.bus_bandwidth / 1e9, 2)
               : r.launches  ? text(*r.launches)
                             : "",
               first ? "" : with_decimals(r.ratio.median, 2), r.overlap ? percent(*r.overlap) : "",
               r.right ? r.route : text(r.route, r.route.empty() ? "" : "  ", "WRONG RESULT")});
    if (!first) series_.push_back(r);
  }
}

void Table::end_series() {
  for (const std::string& contender : contenders_in(series_)) {
    double logarithms = 0;
    int sizes = 0;
    for (const Result& result : series_) {
      if (result.contender != contender) continue;
      logarithms += std::log(result.ratio.median);
      ++sizes;
    }
    if (sizes < 2) continue;
    print_row({name(series_.front().what), "geo. mean", contender, "", "", "", "",
               with_decimals(std::exp(logarithms / sizes), 2)});
  }
  series_.clear();
}

}  // namespace convoy::bench
