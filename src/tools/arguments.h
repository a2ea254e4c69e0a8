// What the tools' command lines share. Readers throw an Error that says what they take.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "coll/collective.h"

namespace convoy::tools {

constexpr int kBadUsage = 2;

// A value follows its option as the next word, or after an equals sign.
void read_arguments(const std::vector<std::string>& words,
                    const std::map<std::string, bool*>& switches,
                    const std::map<std::string, std::function<void(const std::string&)>>& options);

coll::Collective parse_collective(const std::string& words);
uint64_t parse_size(const std::string& words, uint64_t most);

}  // namespace convoy::tools
