#include "mpi/diagnostics/report.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <map>
#include <mutex>

#include "base/immortal.h"
#include "base/json.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/words.h"
#include "config.h"
#include "mpi/pmpi/real.h"

namespace convoy::mpi {
namespace {

constexpr int kReportVersion = 1;

// Plain, since it travels as bytes.
struct Row {
  std::array<char, 256> name{};  // of the communicator
  std::array<char, 160> members{};
  int size = 0;
  Function function{};
  engine::Outcome outcome;
  int ranks = 0;
  uint64_t calls = 0;
  uint64_t bytes = 0;
  double seconds = 0;
  Advice::Amount of_all_ranks;

  // Such a one only adds to the summary.
  static Row unlisted(const engine::Outcome& outcome) {
    Row row;
    row.size = -1;
    row.outcome = outcome;
    return row;
  }
  bool is_listed() const { return size >= 0; }
  auto place() const { return std::tuple(-size, members, name); }
  auto key() const {
    return std::tuple(place(), function, outcome.route, outcome.ccl, outcome.algorithm,
                      outcome.protocol, outcome.link, outcome.reason, outcome.queueing);
  }
};

struct Rows {
  Row& row_like(Row row) {
    row.ranks = 0;
    row.calls = row.bytes = 0;
    row.seconds = 0;
    row.of_all_ranks = {};
    return rows.try_emplace(row.key(), row).first->second;
  }
  Advice advice() const {
    Advice all;
    for (const auto& [key, row] : rows) all.add(row.outcome, row.of_all_ranks);
    all.count_messages_from_hosts();
    return all;
  }

  std::map<decltype(Row{}.key()), Row> rows;
};

struct Counts : Rows {
  std::mutex mutex;
  std::string file;  // absolute, since the program may change its directory
};

template <class... Cells>
std::string line(const std::string& call, const Cells&... cells) {
  std::string result = text(std::left, std::setw(26), call);
  constexpr std::array kWidths = {6, 10, 11, 11, 8, 14, 8};
  constexpr size_t kNumbers = 4;
  const std::array<std::string, sizeof...(cells)> all = {text(cells)...};
  for (size_t i = 0; i < kWidths.size(); ++i) {
    result += text(i == kNumbers ? "  " : "", i < kNumbers ? std::right : std::left,
                   std::setw(kWidths[i]), all[i].empty() ? "-" : all[i]);
  }
  result += all.back();
  return result.erase(result.find_last_not_of(' ') + 1) + "\n";
}

std::string as_table(const Rows& table, int size) {
  constexpr int kMaxCommunicators = 32;
  std::string report = text("Convoy report for ", size, size == 1 ? " rank" : " ranks", ".\n",
                            table.advice().in_words(),
                            "Below, calls, bytes and seconds are the most of any one rank.\n");
  report +=
      line("call", "ranks", "calls", "bytes", "seconds", "route", "algorithm", "link", "reason");
  const Row* before = nullptr;
  int communicators = 0;
  for (const auto& [key, row] : table.rows) {
    if (!row.is_listed()) continue;
    if (before == nullptr || before->place() != row.place()) {
      if (++communicators > kMaxCommunicators) {
        return report + "-- smaller communicators are left out; CONVOY_REPORT_FILE has them all\n";
      }
      const Identity identity{row.name.data(), std::vector<int>(row.size), row.members.data()};
      report += text("-- ", row.size == 0 ? "no communicator" : identity.describe(), "\n");
    }
    before = &row;
    const std::string call = tidy(name_of(row.function));
    report +=
        line(call.substr(call.find('_') + 1), row.ranks, row.calls, format_bytes(row.bytes),
             text(std::fixed, std::setprecision(6), row.seconds), name(row.outcome.route),
             row.outcome.algorithm_name(), row.outcome.link_name(), row.outcome.reason_in_words());
  }
  return report;
}

std::string as_json(const Rows& table, int size) {
  const auto words = [](const char* value) { return *value == '\0' ? "null" : json_string(value); };
  std::string rows;
  for (const auto& [key, row] : table.rows) {
    if (!row.is_listed()) continue;
    rows +=
        text(rows.empty() ? "\n" : ",\n", R"(  {"call": )", words(name_of(row.function)),
             R"(, "communicator": )", words(row.name.data()), R"(, "size": )", row.size,
             R"(, "world_ranks": )", words(row.members.data()), R"(, "route": )",
             words(name(row.outcome.route)), R"(, "algorithm": )",
             words(row.outcome.algorithm_name()), R"(, "link": )", words(row.outcome.link_name()),
             R"(, "reason": )", words(row.outcome.reason_in_words().c_str()), R"(, "ranks": )",
             row.ranks, R"(, "calls": )", row.calls, R"(, "bytes": )", row.bytes,
             R"(, "seconds": )", std::fixed, std::setprecision(9), row.seconds, "}");
  }
  return text(R"({"format": "convoy-report", "version": )", kReportVersion,
              R"(, "convoy": ")" PACKAGE_VERSION R"(", "ranks": )", size, R"(, "rows": [)", rows,
              "\n], \"summary\": ", table.advice().as_json(), "}\n");
}

// Rows travel in messages of this many, and a shorter one is the last.
constexpr size_t kRowsAtOnce = 2048;
constexpr int kReportTag = 2;

// Returns how many rows it carried.
template <Function start>
size_t transfer_rows(std::vector<Row>& rows, int peer, MPI_Comm comm, Waiter& waiter) {
  MPI_Request request = MPI_REQUEST_NULL;
  check(real<start>(rows.data(), static_cast<int>(rows.size() * sizeof(Row)), MPI_BYTE, peer,
                    kReportTag, comm, &request),
        "the report");
  MPI_Status status{};
  waiter.wait_until([&] { return is_complete(request, "the report", &status); });
  if (start == shim::kIsend) return rows.size();
  int bytes = 0;
  PMPI_Get_count(&status, MPI_BYTE, &bytes);
  return bytes / sizeof(Row);
}

void send_rows(const Rows& table, int parent, MPI_Comm comm, Waiter& waiter) {
  std::vector<Row> rows;
  for (const auto& [key, row] : table.rows) {
    rows.push_back(row);
    if (rows.size() < kRowsAtOnce) continue;
    transfer_rows<shim::kIsend>(rows, parent, comm, waiter);
    rows.clear();
  }
  transfer_rows<shim::kIsend>(rows, parent, comm, waiter);
}

void merge_rows(Rows& table, int child, MPI_Comm comm, Waiter& waiter) {
  std::vector<Row> rows(kRowsAtOnce);
  while (rows.size() == kRowsAtOnce) {
    rows.resize(transfer_rows<shim::kIrecv>(rows, child, comm, waiter));
    for (const Row& row : rows) {
      Row& total = table.row_like(row);
      total.ranks += row.ranks;
      total.of_all_ranks += row.of_all_ranks;
      total.calls = std::max(total.calls, row.calls);
      total.bytes = std::max(total.bytes, row.bytes);
      total.seconds = std::max(total.seconds, row.seconds);
    }
  }
}

// Returns whether it worked.
bool write_report(const std::string& path, const std::string& contents) {
  std::ofstream file(path);
  file << contents;
  file.close();
  if (file) return true;
  const char* cause = std::strerror(errno);
  say(text("CONVOY_REPORT_FILE: cannot write '", path, "': ", cause, ". The report follows."));
  return false;
}

}  // namespace

void count_call(Function function, const Identity* identity, const engine::Outcome& outcome,
                uint64_t bytes, const Advice::Amount& for_the_summary) {
  Row like;
  like.function = function;
  like.outcome = outcome;
  if (identity != nullptr) {
    identity->name.copy(like.name.data(), like.name.size() - 1);
    identity->members_in_words.copy(like.members.data(), like.members.size() - 1);
    like.size = static_cast<int>(identity->members.size());
  }
  auto& counts = immortal<Counts>();
  const std::lock_guard lock(counts.mutex);
  Row& row = counts.row_like(like);
  row.ranks = 1;
  ++row.calls;
  row.bytes += bytes;
  row.seconds += for_the_summary.seconds;
  row.of_all_ranks += for_the_summary;
}

void count_messages(const engine::Outcome& outcome, uint64_t sent, uint64_t received) {
  auto& counts = immortal<Counts>();
  const std::lock_guard lock(counts.mutex);
  counts.row_like(Row::unlisted(outcome)).of_all_ranks += {0, sent, 0, sent, received};
}

void check_report_file() {
  const std::string& path = settings().report_file.name;
  if (path.empty()) return;
  // An earlier report stays as it is until there is a new one.
  const bool existed = access(path.c_str(), F_OK) == 0;
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
  if (file < 0) {
    const char* cause = std::strerror(errno);
    fail("CONVOY_REPORT_FILE: cannot write '", path, "': ", cause);
  }
  close(file);
  if (!existed) unlink(path.c_str());
  immortal<Counts>().file = std::filesystem::absolute(path);
}

void finish_report(MPI_Comm comm, bool as_text, double seconds_behind_program, Waiter& waiter) {
  int size = 0;
  PMPI_Comm_size(comm, &size);
  int rank = 0;
  PMPI_Comm_rank(comm, &rank);
  auto& counts = immortal<Counts>();
  counts.row_like(Row::unlisted({})).of_all_ranks.seconds_behind_program = seconds_behind_program;
  // Up a binomial tree, so that no rank holds a row more than once.
  for (int64_t distance = 1; distance < size; distance *= 2) {
    if ((rank & distance) != 0)
      return send_rows(counts, static_cast<int>(rank - distance), comm, waiter);
    if (rank + distance < size) merge_rows(counts, static_cast<int>(rank + distance), comm, waiter);
  }
  if (!counts.file.empty() && !write_report(counts.file, as_json(counts, size))) as_text = true;
  if (as_text) std::fputs(as_table(counts, size).c_str(), stderr);
}

}  // namespace convoy::mpi
