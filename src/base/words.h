// Reads values as people type them, and writes them back. Readers throw an Error that says what
// they take.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace convoy {

// Without the blanks at either end.
std::string_view trim(std::string_view words);
// Likewise, in lower case, and with plain blanks and signs in place of typographic ones.
std::string tidy(std::string_view words);

// The tidied parts between any of the separators; empty ones are dropped.
std::vector<std::string> split(std::string_view words, std::string_view separators);

bool parse_switch(std::string_view words);
uint64_t parse_number(std::string_view words);
// "4096", "64k", "1.5 MiB". Every unit is a power of 1024.
uint64_t parse_bytes(std::string_view words);

// "30", "30 s", "5min", "1 h".
int parse_seconds(std::string_view words);

std::string format_bytes(uint64_t bytes);

// "; did you mean NAME?" for the name that the word is close to, or else nothing.
std::string suggestion(std::string_view word, const std::vector<std::string>& names);

}  // namespace convoy
