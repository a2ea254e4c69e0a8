#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace convoy {

// Counts the shared libraries that this process has ever loaded, so that a driver is looked for
// only when it could have appeared.
//
// The public source of that count, dl_iterate_phdr, takes a lock and costs 43 ns, which is more
// than a host call may cost. So the watch finds the words in the loader's own state that equal the
// count, and reads those in 2.4 ns (both on a Xeon of 2.6 GHz, with glibc 2.36). Where it finds
// none, it asks dl_iterate_phdr each time.
class LibraryWatch {
 public:
  LibraryWatch();

  // Differs from every earlier answer if a library has been loaded since. Never 0.
  __attribute__((always_inline)) uint64_t stamp() const {
    if (found_ == 0) return loads();
    return 1 + peek(words_[0]) + (peek(words_[1]) << 16U) + (peek(words_[2]) << 32U);
  }

 private:
  static uint64_t loads();
  __attribute__((no_sanitize("thread"))) static uint64_t peek(const uint64_t* word) {
    return __atomic_load_n(word, __ATOMIC_RELAXED);
  }

  static constexpr uint64_t kUnused = 0;

  std::array<const uint64_t*, 3> words_ = {&kUnused, &kUnused, &kUnused};
  size_t found_ = 0;
};

}  // namespace convoy
