#pragma once

#include <cstdint>
#include <string>

namespace convoy {

enum class Reason : uint8_t {
#define REASON(name, words, advice) name,
#include "base/reasons.def"
#undef REASON
};

const char* describe(Reason reason);
// What a user can do about it, in sentences. Empty where nothing needs doing.
const char* advice_for(Reason reason);
// For one that is known only by its words.
const char* advice_for(const std::string& words);

// A later call may well find the memory.
constexpr bool is_shortage(Reason reason) {
  return reason == Reason::scratch_cap || reason == Reason::no_device_scratch;
}

// Of a call's several messages: a large one that was staged, or else one that was pulled.
constexpr Reason most_telling(Reason one, Reason other) {
  const auto weight = [](Reason reason) {
    return reason == Reason::small              ? 0
           : reason == Reason::none             ? 1
           : reason == Reason::no_gpudirect     ? 2
           : reason == Reason::staged_by_sender ? 3
                                                : 4;
  };
  return weight(other) > weight(one) ? other : one;
}

// Why data goes through host memory.
struct Detour {
  explicit operator bool() const { return reason != Reason::none; }
  // Tells the user once, unless there is no cause since the user has asked for it.
  void tell() const;

  Reason reason = Reason::none;
  std::string cause{};
  const char* advice = "";
};

}  // namespace convoy
