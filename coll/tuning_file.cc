#include "coll/tuning_file.h"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/numbers.h"
#include "base/words.h"

namespace convoy::coll {
namespace {

constexpr uint64_t kFormatVersion = 1;

std::string contents_of(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "re"), std::fclose);
  std::string contents(kMiB + 1, '\0');
  if (file) contents.resize(std::fread(contents.data(), 1, contents.size(), file.get()));
  if (!file || std::ferror(file.get()) != 0) {
    const char* cause = std::strerror(errno);
    fail("cannot read '", path, "': ", cause);
  }
  if (contents.size() > kMiB) fail("'", path, "' is over 1 MiB, and so is no tuning file");
  if (contents.find('\0') != std::string::npos) {
    fail("'", path, "' is not plain text; if it is UTF-16, save it as UTF-8");
  }
  return contents;
}

void check_version(const std::string& line) {
  const std::vector<std::string> words = split(line, " \t=:");
  if (words.size() != 2 || words[0] != "version") {
    fail("the line 'version ", kFormatVersion, "' must come before the rules");
  }
  if (parse_number(words[1]) != kFormatVersion) {
    fail("this Convoy reads version ", kFormatVersion, ", not ", words[1]);
  }
}

}  // namespace

void read_tuning_file(const std::string& path, Selection& selection) {
  const std::string contents = contents_of(path);
  Selection::Rules rules;
  bool has_version = false;
  for (size_t at = 0, number = 1; at < contents.size(); ++number) {
    const size_t end = std::min(contents.find_first_of("\r\n", at), contents.size());
    const std::string whole = contents.substr(at, end - at);
    const std::string line = tidy(whole.substr(0, whole.find('#')));
    at = end + (contents.compare(end, 2, "\r\n") == 0 ? 2 : 1);
    if (line.empty()) continue;
    try {
      if (!std::exchange(has_version, true)) {
        check_version(line);
        continue;
      }
      const Selection::Rules more =
          Selection::parse(line, text(" ('", path, "', line ", number, ")"));
      rules.insert(rules.end(), more.begin(), more.end());
    } catch (const Error& error) {
      fail("'", path, "', line ", number, ": ", error.what());
    }
  }
  if (!has_version)
    fail("'", path, "' is empty; it must begin with 'version ", kFormatVersion, "'");
  selection.put_first(rules);
}

}  // namespace convoy::coll
