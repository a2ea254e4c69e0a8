#include "base/words.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <iomanip>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/numbers.h"

namespace convoy {

namespace {

// Such as 64 and "k". Throws if the number is missing.
std::pair<uint64_t, std::string> number_and_unit(std::string_view words, const char* expected) {
  const std::string word = tidy(words);
  const size_t digits = std::min(word.find_first_not_of("0123456789"), word.size());
  if (digits == 0) fail("'", words, "' is not ", expected);
  return {parse_number(word.substr(0, digits)), tidy(word.substr(digits))};
}

// Levenshtein's.
size_t edit_distance(const std::string& one, const std::string& other) {
  std::vector<size_t> row(other.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : one) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t changed = diagonal + (letter == other[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({changed, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view words) {
  constexpr std::string_view kBlanks = " \t\r\n";
  const size_t first = words.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return words.substr(first, words.find_last_not_of(kBlanks) - first + 1);
}

std::string tidy(std::string_view words) {
  // As word processors and web pages have them.
  constexpr std::array<std::pair<std::string_view, const char*>, 9> kLookalikes = {
      {{"\u00a0", " "},
       {"\u2009", " "},
       {"\u202f", " "},
       {"\u3000", " "},
       {"\u200b", ""},
       {"\ufeff", ""},
       {"\u00d7", "x"},
       {"\u2264", "<="},
       {"\u2265", ">="}}};
  std::string result;
  while (!words.empty()) {
    const auto* fancy = std::find_if(kLookalikes.begin(), kLookalikes.end(), [&](const auto& pair) {
      return words.substr(0, pair.first.size()) == pair.first;
    });
    result += fancy != kLookalikes.end() ? fancy->second : words.substr(0, 1);
    words.remove_prefix(fancy != kLookalikes.end() ? fancy->first.size() : 1);
  }
  result = std::string(trim(result));
  // Not tolower: the program's locale must not change what a setting means.
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

std::vector<std::string> split(std::string_view words, std::string_view separators) {
  std::vector<std::string> parts;
  for (size_t at = 0; at < words.size();) {
    const size_t end = std::min(words.find_first_of(separators, at), words.size());
    std::string part = tidy(words.substr(at, end - at));
    if (!part.empty()) parts.push_back(std::move(part));
    at = end + 1;
  }
  return parts;
}

bool parse_switch(std::string_view words) {
  const std::string word = tidy(words);
  if (word == "1" || word == "on" || word == "yes" || word == "true") return true;
  if (word == "0" || word == "off" || word == "no" || word == "false") return false;
  fail("'", words, "' is not one of 1, on, yes, true, 0, off, no, false");
}

uint64_t parse_number(std::string_view words) {
  const std::string word = tidy(words);
  const char* end = word.data() + word.size();
  uint64_t number = 0;
  const auto [stop, error] = std::from_chars(word.data(), end, number);
  if (error == std::errc::result_out_of_range) fail("'", words, "' is too large");
  if (error != std::errc() || stop != end) fail("'", words, "' is not a whole number");
  return number;
}

uint64_t parse_bytes(std::string_view words) {
  constexpr const char* kExpected = "a size such as 4096, 64K or 16 MiB";
  auto [number, unit] = number_and_unit(words, kExpected);
  long double fraction = 0;
  if (unit.size() > 1 && unit[0] == '.') {
    const size_t digits = std::min(unit.find_first_not_of("0123456789", 1), unit.size());
    for (size_t i = digits - 1; i > 0; --i) fraction = (fraction + (unit[i] - '0')) / 10;
    unit = digits > 1 ? tidy(unit.substr(digits)) : unit;
    // Without a unit, 1.000 could as well be a thousand.
    if (unit.empty() || unit == "b") fail("'", words, "' is not a whole number of bytes");
  }
  uint64_t scale = 1;
  for (const std::string prefix : {"", "k", "m", "g", "t"}) {
    if (unit == prefix || unit == prefix + "b" || unit == prefix + "ib") {
      uint64_t bytes = 0;
      if (__builtin_mul_overflow(number, scale, &bytes)) fail("'", words, "' is too large");
      return bytes + static_cast<uint64_t>(fraction * scale);
    }
    scale *= kKiB;
  }
  fail("'", words, "' is not ", kExpected);
}

int parse_seconds(std::string_view words) {
  constexpr const char* kExpected = "a time such as 30, 30 s, 5 min or 1 h";
  const auto [number, unit] = number_and_unit(words, kExpected);
  for (const auto& [name, scale] : {std::pair("", 1U),
                                    {"s", 1},
                                    {"sec", 1},
                                    {"seconds", 1},
                                    {"m", 60},
                                    {"min", 60},
                                    {"minutes", 60},
                                    {"h", 3600}}) {
    if (unit != name) continue;
    if (number > INT_MAX / scale) fail("'", words, "' is too large");
    return static_cast<int>(number * scale);
  }
  fail("'", words, "' is not ", kExpected);
}

std::string suggestion(std::string_view word, const std::vector<std::string>& names) {
  size_t least = 4;
  std::string closest;
  for (const std::string& name : names) {
    const size_t distance = edit_distance(tidy(word), tidy(name));
    if (distance >= least) continue;
    least = distance;
    closest = name;
  }
  return closest.empty() ? "" : text("; did you mean ", closest, "?");
}

std::string format_bytes(uint64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB"};
  size_t unit = 0;
  uint64_t scale = 1;
  for (; unit + 1 < kUnits.size() && bytes / scale >= kKiB; ++unit) scale *= kKiB;
  return text(std::fixed, std::setprecision(bytes % scale == 0 ? 0 : 1),
              static_cast<double>(bytes) / static_cast<double>(scale), " ", kUnits[unit]);
}

}  // namespace convoy
