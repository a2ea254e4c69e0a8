#pragma once

#include <string>
#include <string_view>

namespace convoy {

// In quotes. A byte that is no part of valid UTF-8 becomes U+FFFD.
std::string json_string(std::string_view words);

}  // namespace convoy
