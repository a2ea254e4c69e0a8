#include "base/reason.h"

#include "base/error.h"
#include "base/log.h"

namespace convoy {
namespace {

constexpr std::pair<const char*, const char*> kWordsAndAdvice[] = {
#define REASON(name, words, advice) {words, advice},
#include "base/reasons.def"
#undef REASON
};

}  // namespace

const char* describe(Reason reason) { return kWordsAndAdvice[static_cast<size_t>(reason)].first; }

const char* advice_for(Reason reason) { return advice_for(describe(reason)); }

const char* advice_for(const std::string& words) {
  for (const auto& [known, advice] : kWordsAndAdvice) {
    if (words == known && advice != nullptr) return advice;
  }
  return "The manual's page on limits explains this reason.";
}

void Detour::tell() const {
  if (cause.empty()) return;
  say_once(text(cause, "; data goes through host memory, which is slower. ", advice));
}

}  // namespace convoy
