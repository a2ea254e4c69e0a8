// Records that are stored one after another, and compared as bytes.
#pragma once

#include <cstring>
#include <type_traits>
#include <vector>

namespace convoy {

template <class T>
void append(std::vector<char>& bytes, const T* items, size_t count) {
  static_assert(std::has_unique_object_representations_v<T>);
  const auto* first = reinterpret_cast<const char*>(items);
  bytes.insert(bytes.end(), first, first + count * sizeof(T));
}

// Returns where the next begins.
template <class T>
const char* extract(const char* bytes, T* items, size_t count) {
  if (count > 0) std::memcpy(static_cast<void*>(items), bytes, count * sizeof(T));
  return bytes + count * sizeof(T);
}

}  // namespace convoy
