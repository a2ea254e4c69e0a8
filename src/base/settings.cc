#include "base/settings.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "base/words.h"

namespace convoy {
namespace {

const char* (*setting_fallback)(const char* name) = nullptr;

constexpr std::array kNetworkNames = {"auto", "ucx", "mpi"};
constexpr std::array kBackendNames = {"convoy", "mpi", "nccl", "rccl", "oneccl"};
constexpr std::array kStreamNames = {"default", "none"};
constexpr std::array kOverrideNames = {"auto", "yes", "no"};

template <class Choice, class Names>
void parse_one_of(const Names& names, const std::string& words, Choice& value) {
  std::string all;
  for (size_t i = 0; i < names.size(); ++i) {
    value = static_cast<Choice>(i);
    if (tidy(words) == names[i]) return;
    all += text(i == 0 ? "" : ", ", names[i]);
  }
  fail("'", words, "' is not one of ", all);
}

using Words = const std::string&;
void parse(Words words, bool& value) { value = parse_switch(words); }
void parse(Words words, uint64_t& value) { value = parse_bytes(words); }
void parse(Words words, std::string& value) { value = tidy(words); }
void parse(Words words, Seconds& value) { value.count = parse_seconds(words); }
void parse(Words words, FileName& value) { value.name = trim(words); }
void parse(Words words, NetworkChoice& value) { parse_one_of(kNetworkNames, words, value); }
void parse(Words words, StreamChoice& value) { parse_one_of(kStreamNames, words, value); }
void parse(Words words, Override& value) {
  try {
    value = parse_switch(words) ? Override::yes : Override::no;
  } catch (const Error&) {
    parse_one_of(kOverrideNames, words, value);
  }
}
void parse(Words words, int& value) {
  const uint64_t number = parse_number(words);
  if (number > INT_MAX) fail("'", words, "' is too large");
  value = static_cast<int>(number);
}

template <class Value>
std::string show(const Value& value) {
  return text(value);
}
std::string show(uint64_t bytes) {
  // Exact, since ranks compare it.
  const std::string rounded = format_bytes(bytes);
  return rounded.find('.') == std::string::npos ? rounded : text(bytes);
}
std::string show(Seconds value) { return text(value.count, " s"); }
std::string show(const FileName& value) { return value.name; }
std::string show(NetworkChoice value) { return kNetworkNames[static_cast<size_t>(value)]; }
std::string show(Override value) { return kOverrideNames[static_cast<size_t>(value)]; }

}  // namespace

void parse(Words words, BackendChoice& value) { parse_one_of(kBackendNames, words, value); }
std::string show(BackendChoice value) { return kBackendNames[static_cast<size_t>(value)]; }
std::string show(StreamChoice value) { return kStreamNames[static_cast<size_t>(value)]; }

const std::vector<Setting>& setting_table() {
  static const auto* const table = new std::vector<Setting>{
#define SETTING(name, member, fallback, shared, meaning) \
  {"CONVOY_" #name, &Settings::member, fallback, (shared) != 0, meaning},
#include "base/settings.def"
#undef SETTING
  };
  return *table;
}

std::string Setting::value_in(const Settings& settings) const {
  return std::visit([&](auto field) { return show(settings.*field); }, member);
}

Settings read_settings(const std::function<const char*(const char*)>& environment) {
  Settings result;
  for (const Setting& setting : setting_table()) {
    const char* words = environment(setting.name);
    if (words == nullptr || tidy(words).empty()) words = setting.fallback;
    try {
      std::visit([&](auto field) { parse(words, result.*field); }, setting.member);
    } catch (const Error& error) {
      fail(setting.name, ": ", error.what());
    }
  }
  return result;
}

void set_setting_fallback(const char* (*fallback)(const char*)) { setting_fallback = fallback; }

const Settings& settings() {
  static const auto* const instance =
      new Settings(read_settings([](const char* name) -> const char* {
        const char* words = std::getenv(name);
        return words == nullptr && setting_fallback != nullptr ? setting_fallback(name) : words;
      }));
  return *instance;
}

std::vector<std::string> misspelt_settings(const char* const* environment) {
  std::vector<std::string> names;
  for (const Setting& setting : setting_table()) names.emplace_back(setting.name);
  std::vector<std::string> remarks;
  for (; *environment != nullptr; ++environment) {
    const std::string name(*environment, std::strcspn(*environment, "="));
    // UCX reads the second kind. Sites name their own after a package, as in CONVOY_ROOT, so a name
    // that is like no setting passes too.
    if (tidy(name).rfind("convoy", 0) != 0 || name.rfind("CONVOY_UCX_", 0) == 0 ||
        std::count(names.begin(), names.end(), name) > 0) {
      continue;
    }
    const std::string guess = suggestion(name, names);
    const bool of_a_site = name == "CONVOY_ROOT" || name == "CONVOY_HOME";
    if (!guess.empty() && !of_a_site) remarks.push_back(text(name, " is not a setting", guess));
  }
  return remarks;
}

}  // namespace convoy
