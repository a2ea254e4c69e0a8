#pragma once

#include <string>
#include <vector>

#include "tools/bench/setup/case.h"

namespace convoy::bench {

enum class Mode : uint8_t { compare, tune, self_test, messages, halo, overhead, help };

struct Options {
  Mode mode = Mode::compare;
  std::vector<coll::Collective> collectives;
  std::vector<uint64_t> sizes;  // ascending
  std::vector<int> boxes;       // likewise
  std::vector<Form> forms;
  std::vector<Type> types;
  std::vector<Memory> memories;  // empty: a GPU's if there is one, else the host's
  std::vector<std::string> against;
  int rounds = 15;
  bool progress = false;
  bool version = false;  // in place of the help
  // Files to write, where not empty.
  std::string csv;
  std::string json;
  std::string plot;
  std::string rules;

  std::vector<std::string> files() const;
  // In the order of a table: sizes vary fastest, then collectives, forms and types.
  std::vector<Case> cases(Memory memory) const;
  size_t count_cases() const;
};

// Throws an Error that names a bad argument.
Options parse_options(char** argv);

extern const char* const kUsage;

}  // namespace convoy::bench
