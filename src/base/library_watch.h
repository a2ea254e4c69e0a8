#pragma once

#include <cstdint>

namespace convoy {

// Counts the shared libraries that this process has ever loaded, so that a driver is looked for
// only when it could have appeared.
//
// The public source of that count, dl_iterate_phdr, takes a lock and costs 43 ns, which is more
// than a host call may cost. So the watch finds the word in the loader's own state that holds the
// count, and reads that in 2.4 ns (both on a Xeon of 2.6 GHz, with glibc 2.36). It believes a word
// only if that follows the count when a library is loaded. Otherwise it asks dl_iterate_phdr.
class LibraryWatch {
 public:
  // It loads and unloads that library, which is a tiny part of glibc that programs do not use.
  explicit LibraryWatch(const char* trial = "libBrokenLocale.so.1");

  bool reads_the_loader() const { return word_ != nullptr; }

  // Differs from every earlier answer if a library has been loaded since. Never 0.
  __attribute__((always_inline)) uint64_t stamp() const {
    return 1 + (word_ != nullptr ? peek(word_) : loads());
  }

 private:
  static uint64_t loads();
  __attribute__((no_sanitize("thread"))) static uint64_t peek(const uint64_t* word) {
    return __atomic_load_n(word, __ATOMIC_RELAXED);
  }

  const uint64_t* word_ = nullptr;
};

}  // namespace convoy
