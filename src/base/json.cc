#include "base/json.h"

#include <iomanip>

#include "base/error.h"

namespace convoy {
namespace {

// Of the multibyte character that `words` starts with, or 0 if it is not valid (RFC 3629).
size_t character_length(std::string_view words) {
  const auto at = [&](size_t i) { return i < words.size() ? words[i] & 0xffU : 0; };
  const unsigned lead = at(0);
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const unsigned least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  const unsigned most = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  if (at(1) < least || at(1) > most) return 0;
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  for (size_t i = 2; i < length; ++i) {
    if (at(i) >> 6U != 2) return 0;
  }
  return length;
}

}  // namespace

std::string json_string(std::string_view words) {
  std::string quoted = "\"";
  while (!words.empty()) {
    const unsigned byte = words[0] & 0xffU;
    const size_t length = byte < 0x80 ? 1 : character_length(words);
    if (byte == '"' || byte == '\\') quoted += '\\';
    if (byte < ' ' || length == 0) {
      quoted += text("\\u", std::hex, std::setfill('0'), std::setw(4), length == 0 ? 0xfffd : byte);
    } else {
      quoted += words.substr(0, length);
    }
    words.remove_prefix(length == 0 ? 1 : length);
  }
  return quoted + "\"";
}

}  // namespace convoy
