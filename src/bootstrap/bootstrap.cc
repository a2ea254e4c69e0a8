#include "bootstrap/bootstrap.h"

#include <algorithm>
#include <array>

#include "base/log.h"

namespace convoy {

FirstError Bootstrap::first_error(bool has_one) const {
  FirstError first = FirstError::of(rank_, has_one);
  combine(Fold::max, first);
  return first;
}

bool Bootstrap::all_succeed(const std::string& error_text) const {
  const FirstError first = first_error(!error_text.empty());
  if (first.is(rank_)) say_once(error_text);
  return !first.exists();
}

std::string Bootstrap::first_error_text(const std::string& error_text) const {
  const FirstError first = first_error(!error_text.empty());
  if (!first.exists()) return {};
  alignas(int64_t) std::array<char, 256> words{};
  if (first.is(rank_)) error_text.copy(words.data(), words.size() - 1);
  combine(Fold::bit_or, words);
  return words.data();
}

std::vector<std::string> Bootstrap::gather_strings(const std::string& own) const {
  const std::vector<size_t> sizes = gather(own.size());
  const size_t longest = *std::max_element(sizes.begin(), sizes.end());
  std::string all(longest * size_, '\0');
  own.copy(&all[longest * rank_], own.size());
  gather_in_place(all.data(), static_cast<int>(longest));
  std::vector<std::string> each(size_);
  for (size_t i = 0; i < each.size(); ++i) each[i] = all.substr(longest * i, sizes[i]);
  return each;
}

}  // namespace convoy
