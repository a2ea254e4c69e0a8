#include "mpi/report.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <iomanip>
#include <map>
#include <mutex>
#include <numeric>

#include "base/error.h"
#include "base/immortal.h"
#include "base/words.h"
#include "mpi/last_route.h"
#include "mpi/real.h"

namespace convoy::mpi {
namespace {

struct Row {
  Function function;
  engine::Outcome outcome;
  int ranks = 0;
  uint64_t calls = 0;
  uint64_t bytes = 0;
  double seconds = 0;

  auto key() const {
    return std::tuple(function, outcome.route, outcome.algorithm, outcome.link, outcome.reason);
  }
};

struct Table {
  Row& row_like(const Row& row) {
    return rows.try_emplace(row.key(), Row{row.function, row.outcome}).first->second;
  }

  std::map<decltype(Row{}.key()), Row> rows;
};

struct Counts : Table {
  std::mutex mutex;
};

std::vector<Row> gather_rows(const Table& table, MPI_Comm comm, int rank, int size) {
  std::vector<Row> mine;
  mine.reserve(table.rows.size());
  for (const auto& [key, row] : table.rows) mine.push_back(row);
  const int bytes = static_cast<int>(mine.size() * sizeof(Row));
  std::vector<int> counts(rank == 0 ? size : 1);
  check(real<shim::kGather>(&bytes, 1, MPI_INT, counts.data(), 1, MPI_INT, 0, comm), "MPI_Gather");
  std::vector<int> starts(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
  std::vector<Row> all((starts.back() + counts.back()) / sizeof(Row));
  check(real<shim::kGatherv>(mine.data(), bytes, MPI_BYTE, all.data(), counts.data(), starts.data(),
                             MPI_BYTE, 0, comm),
        "MPI_Gatherv");
  return all;
}

template <class... Cells>
std::string line(const std::string& call, const Cells&... cells) {
  std::string result = text(std::left, std::setw(26), call);
  constexpr std::array kWidths = {6, 10, 11, 11, 8, 14, 8};
  constexpr size_t kNumbers = 4;
  const std::array<std::string, sizeof...(cells)> all = {text(cells)...};
  for (size_t i = 0; i < kWidths.size(); ++i) {
    result += text(i == kNumbers ? "  " : "", i < kNumbers ? std::right : std::left,
                   std::setw(kWidths[i]), all[i]);
  }
  result += all.back();
  return result.erase(result.find_last_not_of(' ') + 1) + "\n";
}

std::string format(const Table& table, int size) {
  std::string report = text("Convoy report for ", size, size == 1 ? " rank" : " ranks",
                            ". Calls, bytes and seconds are the most of any one rank.\n");
  report +=
      line("call", "ranks", "calls", "bytes", "seconds", "route", "algorithm", "link", "reason");
  for (const auto& [key, row] : table.rows) {
    const engine::Outcome& outcome = row.outcome;
    const bool on_engine = outcome.planned;
    report += line(tidy(name_of(row.function) + std::strlen("MPI_")), row.ranks, row.calls,
                   format_bytes(row.bytes), text(std::fixed, std::setprecision(6), row.seconds),
                   name(outcome.route), on_engine ? name(outcome.algorithm) : "-",
                   on_engine ? name(outcome.link) : "-", describe(outcome.reason));
  }
  return report;
}

}  // namespace

void Record::close(const engine::Outcome& outcome, uint64_t bytes) const {
  set_last_route(outcome);
  if (!reporting) return;
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start_;
  auto& counts = immortal<Counts>();
  const std::lock_guard lock(counts.mutex);
  Row& row = counts.row_like({narrow_form(function_), outcome});
  ++row.calls;
  row.bytes += bytes;
  row.seconds += taken.count();
}

void finish_report(MPI_Comm comm) {
  if (!std::exchange(reporting, false)) return;
  int rank = 0;
  int size = 0;
  PMPI_Comm_rank(comm, &rank);
  PMPI_Comm_size(comm, &size);
  Table merged;
  for (const Row& row : gather_rows(immortal<Counts>(), comm, rank, size)) {
    Row& total = merged.row_like(row);
    ++total.ranks;
    total.calls = std::max(total.calls, row.calls);
    total.bytes = std::max(total.bytes, row.bytes);
    total.seconds = std::max(total.seconds, row.seconds);
  }
  if (rank == 0) std::fputs(format(merged, size).c_str(), stderr);
}

}  // namespace convoy::mpi
