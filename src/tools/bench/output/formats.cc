#include "tools/bench/output/formats.h"

#include "base/json.h"
#include "config.h"

namespace convoy::bench {
namespace {

// Rises when a field changes its meaning or goes away, not when one is added.
constexpr int kFormatVersion = 1;

struct Field {
  const char* name;
  std::string value;  // empty if there is none
  bool is_text = false;
};
using Fields = std::vector<Field>;

Fields run_fields(const Site& site, int rounds) {
  return {{"format", text(kFormatVersion)},
          {"convoy", PACKAGE_VERSION, true},
          {"mpi", site.mpi, true},
          {"gpu", site.device == nullptr ? "" : site.device->name(), true},
          {"ranks", text(site.team.ranks())},
          {"nodes", text(site.team.nodes())},
          {"rounds", text(rounds)}};
}

Fields result_fields(const Result& r) {
  return {{"collective", name(r.what), true},
          {"form", name(r.what.form), true},
          {"type", name(r.what.type), true},
          {"memory", name(r.what.memory), true},
          {"bytes", text(r.what.bytes)},
          {"contender", r.contender, true},
          {"time_us", text(r.seconds.median * 1e6)},
          {"time_min_us", text(r.seconds.least * 1e6)},
          {"time_q1_us", text(r.seconds.lower * 1e6)},
          {"time_q3_us", text(r.seconds.upper * 1e6)},
          {"time_max_us", text(r.seconds.most * 1e6)},
          {"algbw_gb_s", text(r.algorithm_bandwidth / 1e9)},
          {"busbw_gb_s", text(r.bus_bandwidth / 1e9)},
          {"ratio", text(r.ratio.median)},
          {"ratio_q1", text(r.ratio.lower)},
          {"ratio_q3", text(r.ratio.upper)},
          {"overlap", r.overlap ? text(*r.overlap) : ""},
          {"route", r.route, true},
          {"right", r.right ? "true" : "false"},
          {"box", r.what.box > 0 ? text(r.what.box) : ""},
          {"interior", r.what.box == 0   ? ""
                       : r.what.interior ? "true"
                                         : "false"},
          {"launches", r.launches ? text(*r.launches) : ""}};
}

std::string csv_cell(const Field& field) {
  if (!field.is_text || field.value.empty()) return field.value;
  // A spreadsheet would take such text for a formula.
  std::string cell = field.value.find_first_of("=+-@\t\r") == 0 ? "'" : "";
  for (const char c : field.value) cell.append(c == '"' ? 2 : 1, c);
  return cell.find_first_of(",\"\r\n") == std::string::npos ? cell : '"' + cell + '"';
}

std::string json_member(const Field& field) {
  return text('"', field.name, "\": ",
              field.value.empty() ? "null"
              : field.is_text     ? json_string(field.value)
                                  : field.value);
}

std::string join(const Fields& fields, const char* separator, std::string (*write)(const Field&)) {
  std::string joined;
  for (const Field& field : fields) {
    if (&field != fields.data()) joined += separator;
    joined += write(field);
  }
  return joined;
}

}  // namespace

std::string as_csv(const Site& site, int rounds, const std::vector<Result>& results) {
  const Fields run = run_fields(site, rounds);
  const auto line = [&](const Result& result, std::string (*write)(const Field&)) {
    return text(join(run, ",", write), ",", join(result_fields(result), ",", write), "\n");
  };
  std::string csv = line({}, [](const Field& field) { return std::string(field.name); });
  for (const Result& result : results) csv += line(result, csv_cell);
  return csv;
}

std::string as_json(const Site& site, int rounds, const std::vector<Result>& results) {
  std::string json =
      text("{\n  ", join(run_fields(site, rounds), ",\n  ", json_member), ",\n  \"results\": [");
  for (const Result& result : results) {
    json += text(&result == results.data() ? "" : ",", "\n    {",
                 join(result_fields(result), ", ", json_member), "}");
  }
  return json + "\n  ]\n}\n";
}

}  // namespace convoy::bench
