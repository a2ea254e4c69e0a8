// What the tools' command lines share. Readers throw an Error that says what they take.
#pragma once

#include <getopt.h>

#include <functional>
#include <string>
#include <vector>

#include "coll/collective.h"

namespace convoy::tools {

constexpr int kBadUsage = 2;

struct Option {
  std::string name;
  int argument;                                 // as getopt_long has it
  std::function<void(const char* value)> take;  // null without one

  static Option flag(const char* name, bool& given);
  static Option with_value(const char* name, const std::function<void(const std::string&)>& take);
};

// Returns the words from the first on that is no option. -h stands for --help.
char** read_options(char** argv, const std::vector<Option>& options);
// For a tool that takes nothing else.
void read_arguments(char** argv, const std::vector<Option>& options);

coll::Collective parse_collective(const std::string& words);
uint64_t parse_size(const std::string& words, uint64_t most);

}  // namespace convoy::tools
