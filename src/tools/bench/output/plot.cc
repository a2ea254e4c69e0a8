#include "tools/bench/output/plot.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "base/words.h"
#include "tools/bench/output/table.h"

namespace convoy::bench {
namespace {

constexpr double kPanelWidth = 440;
constexpr double kPanelHeight = 290;
// The frame within a panel.
constexpr double kLeft = 70;
constexpr double kRight = kPanelWidth - 25;
constexpr double kTop = 45;
constexpr double kBottom = kPanelHeight - 35;

// Okabe and Ito's, which colour-blind readers can tell apart.
constexpr std::array kColours = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                 "#e69f00", "#56b4e9", "#000000"};

// Only ASCII is kept, since XML has no way to hold control characters or bad UTF-8.
std::string xml_text(const std::string& words) {
  std::string escaped;
  for (const char c : words) {
    if (c == '&' || c == '<' || c == '>') {
      escaped += text("&#", static_cast<int>(c), ";");
    } else {
      escaped += c >= ' ' && c <= '~' ? c : '?';
    }
  }
  return escaped;
}

std::string label(double x, double y, const std::string& words, const char* attributes = "") {
  return text("<text x='", x, "' y='", y, "' ", attributes, ">", xml_text(words), "</text>\n");
}

std::string grid_line(double x1, double y1, double x2, double y2) {
  return text("<path d='M", x1, " ", y1, "L", x2, " ", y2, "' stroke='#ddd'/>\n");
}

std::string pen(size_t contender) {
  const char* colour = kColours[contender % kColours.size()];
  constexpr std::array kDashes = {"none", "6 3", "2 2"};
  return text("stroke='", colour, "' fill='", colour, "' stroke-dasharray='",
              kDashes[contender / kColours.size() % kDashes.size()], "'");
}

struct Axis {
  // From 0 at the first tick to 1 at the last.
  double share(double value) const {
    const auto scaled = [&](double v) { return logarithmic ? std::log(v) : v; };
    if (ticks.size() == 1) return 0.5;
    return (scaled(value) - scaled(ticks.front())) / (scaled(ticks.back()) - scaled(ticks.front()));
  }

  std::vector<double> ticks;
  bool logarithmic;
};

Axis decades(double least, double most) {
  Axis axis{{std::pow(10, std::floor(std::log10(least)))}, true};
  while (axis.ticks.back() <= most) axis.ticks.push_back(10 * axis.ticks.back());
  return axis;
}

Axis from_zero(double most) {
  if (most <= 0) most = 1;
  double step = std::pow(10, std::floor(std::log10(most / 5)));
  for (const double factor : {2.0, 2.5, 2.0}) {
    if (most / step > 6) step *= factor;
  }
  Axis axis{{0}, false};
  while (axis.ticks.back() < most) axis.ticks.push_back(axis.ticks.back() + step);
  return axis;
}

// A median with its quartiles, in the unit of the axis.
using Mark = std::array<double, 3>;

Mark time_mark(const Result& r) {
  return {r.seconds.lower * 1e6, r.seconds.median * 1e6, r.seconds.upper * 1e6};
}

Mark bandwidth_mark(const Result& r) {
  const double gigabytes = r.bus_bandwidth / 1e9 * r.seconds.median;
  return {gigabytes / r.seconds.upper, gigabytes / r.seconds.median, gigabytes / r.seconds.lower};
}

std::string panel(const std::vector<Result>& series, const std::vector<std::string>& contenders,
                  bool times) {
  const auto mark = times ? time_mark : bandwidth_mark;
  Axis across{{}, true};
  double least = mark(series.front())[0];
  double most = 0;
  for (const Result& result : series) {
    const auto bytes = static_cast<double>(result.what.bytes);
    if (across.ticks.empty() || across.ticks.back() != bytes) across.ticks.push_back(bytes);
    least = std::min(least, mark(result)[0]);
    most = std::max(most, mark(result)[2]);
  }
  const Axis up = times ? decades(least, most) : from_zero(most);
  const auto x = [&](double bytes) { return kLeft + across.share(bytes) * (kRight - kLeft); };
  const auto y = [&](double value) { return kBottom - up.share(value) * (kBottom - kTop); };

  const Case& what = series.front().what;
  std::string svg =
      label(kLeft, 18, text(name(what), times ? ": microseconds" : ": bus bandwidth, GB/s"),
            "font-weight='bold'") +
      label(kLeft, 34, describe_kind(what));
  for (const double tick : up.ticks) {
    svg += grid_line(kLeft, y(tick), kRight, y(tick));
    svg += label(kLeft - 8, y(tick) + 4, text(std::setprecision(9), tick), "text-anchor='end'");
  }
  double labelled = -kPanelWidth;
  for (const double tick : across.ticks) {
    if (x(tick) - labelled < 52) continue;
    labelled = x(tick);
    svg += grid_line(x(tick), kTop, x(tick), kBottom);
    svg += label(x(tick), kBottom + 18, format_bytes(static_cast<uint64_t>(tick)),
                 "text-anchor='middle'");
  }
  for (size_t i = contenders.size(); i-- > 0;) {
    std::string points;
    svg += text("<g ", pen(i), ">\n");
    for (const Result& result : series) {
      if (result.contender != contenders[i]) continue;
      const double at = x(static_cast<double>(result.what.bytes));
      const auto [lower, median, upper] = mark(result);
      points += text(at, ",", y(median), " ");
      svg += text("<path d='M", at, " ", y(lower), "V", y(upper), "'/><circle cx='", at, "' cy='",
                  y(median), "' r='2.5'/>\n");
      if (!result.right) svg += label(at, y(median) - 6, "wrong", "text-anchor='middle'");
    }
    svg += text("<polyline points='", points, "' fill='none' stroke-width='1.5'/></g>\n");
  }
  return svg;
}

}  // namespace

std::string as_svg(const std::string& title, const std::vector<Result>& results) {
  constexpr double kKeyWidth = 130;
  constexpr size_t kKeysInARow = 6;
  const std::vector<std::string> contenders = contenders_in(results);
  std::string svg = label(kLeft, 22, title, "font-size='14'") +
                    label(kLeft, 40, "Medians, with bars from quartile to quartile");
  double top = 40;
  for (size_t i = 0; i < contenders.size(); ++i) {
    if (i % kKeysInARow == 0) top += 20;
    const double left = kLeft + static_cast<double>(i % kKeysInARow) * kKeyWidth;
    svg += text("<path d='M", left, " ", top - 4, "h22' stroke-width='3' ", pen(i), "/>",
                label(left + 28, top, contenders[i]));
  }
  top += 15;
  for (auto first = results.begin(); first != results.end(); top += kPanelHeight) {
    const auto end = std::find_if(first, results.end(), [&](const Result& result) {
      return !same_series(result.what, first->what);
    });
    for (const bool times : {true, false}) {
      svg += text("<g transform='translate(", times ? 0 : kPanelWidth, " ", top, ")'>\n",
                  panel({first, end}, contenders, times), "</g>\n");
    }
    first = end;
  }
  return text("<svg xmlns='http://www.w3.org/2000/svg' width='", 2 * kPanelWidth, "' height='", top,
              "' viewBox='0 0 ", 2 * kPanelWidth, " ", top,
              "' font-family='sans-serif' font-size='12'>\n"
              "<rect width='100%' height='100%' fill='white'/>\n",
              svg, "</svg>\n");
}

}  // namespace convoy::bench
