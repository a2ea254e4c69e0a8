#include "tools/arguments.h"

#include "base/error.h"
#include "base/words.h"

namespace convoy::tools {

void read_arguments(const std::vector<std::string>& words,
                    const std::map<std::string, bool*>& switches,
                    const std::map<std::string, std::function<void(const std::string&)>>& options) {
  for (size_t i = 0; i < words.size(); ++i) {
    if (const auto found = switches.find(words[i]); found != switches.end()) {
      *found->second = true;
      continue;
    }
    const size_t equals = words[i].find('=');
    const auto option = options.find(words[i].substr(0, equals));
    if (option == options.end()) fail("'", words[i], "' is not an option; see --help");
    const std::string value = equals != std::string::npos ? words[i].substr(equals + 1)
                              : ++i < words.size()        ? words[i]
                                                          : "";
    try {
      if (split(value, ",").empty()) fail("a value is missing");
      option->second(value);
    } catch (const Error& error) {
      fail(option->first, ": ", error.what());
    }
  }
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
