#include "tools/arguments.h"

#include <algorithm>

#include "base/error.h"
#include "base/words.h"

namespace convoy::tools {
namespace {

[[noreturn]] void refuse(const std::string& word, const std::vector<Option>& options) {
  std::vector<std::string> names(options.size());
  for (size_t i = 0; i < names.size(); ++i) names[i] = "--" + options[i].name;
  const std::string guess = suggestion(word, names);
  fail("'", word, "' is not an option", guess.empty() ? "; see --help" : guess);
}

}  // namespace

Option Option::flag(const char* name, bool& given) {
  return {name, no_argument, [&given](const char*) { given = true; }};
}

Option Option::with_value(const char* name, const std::function<void(const std::string&)>& take) {
  return {name, required_argument, [=](const char* value) {
            try {
              if (split(value, ",").empty()) fail("a value is missing");
              take(value);
            } catch (const Error& error) {
              fail("--", name, ": ", error.what());
            }
          }};
}

char** read_options(char** argv, const std::vector<Option>& options) {
  std::vector<option> table(options.size() + 1);
  for (size_t i = 0; i < options.size(); ++i)
    table[i] = {options[i].name.c_str(), options[i].argument, nullptr, 0};
  int count = 0;
  while (argv[count] != nullptr) ++count;
  optind = 0;
  for (int at = 1, found = 0;
       (found = getopt_long(count, argv, "+:h", table.data(), nullptr)) != -1; at = optind) {
    const std::string word = argv[at] == std::string("-h") ? "--help" : argv[at];
    const std::string name = word.substr(0, word.find('='));
    // No abbreviations, since a later option could make one ambiguous.
    const auto given = std::find_if(options.begin(), options.end(),
                                    [&](const Option& one) { return "--" + one.name == name; });
    if (given == options.end()) refuse(name, options);
    if (found == '?') fail(name, ": it takes no value");
    if (found == ':') fail(name, ": a value is missing");
    given->take(optarg);
  }
  return argv + optind;
}

void read_arguments(char** argv, const std::vector<Option>& options) {
  if (const char* rest = *read_options(argv, options)) refuse(rest, options);
}

coll::Collective parse_collective(const std::string& words) {
  std::string names;
  for (size_t i = 0; i < coll::kCollectives.size(); ++i) {
    if (tidy(words) == coll::kCollectives[i].name) return static_cast<coll::Collective>(i);
    names += text(i == 0 ? "" : ", ", coll::kCollectives[i].name);
  }
  fail("'", words, "' is not one of ", names);
}

uint64_t parse_size(const std::string& words, uint64_t most) {
  const uint64_t bytes = parse_bytes(words);
  if (bytes == 0 || bytes > most) fail("'", words, "' is not from 1 B to ", format_bytes(most));
  return bytes;
}

}  // namespace convoy::tools
