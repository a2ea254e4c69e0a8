#include "base/library_watch.h"

#include <dlfcn.h>
#include <link.h>

namespace convoy {

uint64_t LibraryWatch::loads() {
  uint64_t count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* result) {
        *static_cast<uint64_t*>(result) = info->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

LibraryWatch::LibraryWatch() {
#ifdef __GLIBC__
  const auto* state = static_cast<const uint64_t*>(dlsym(RTLD_DEFAULT, "_rtld_global"));
  Dl_info info;
  void* symbol = nullptr;
  if (state == nullptr || dladdr1(state, &info, &symbol, RTLD_DL_SYMENT) == 0 ||
      symbol == nullptr) {
    return;
  }
  const uint64_t count = loads();
  size_t matches = 0;
  for (size_t i = 0; i < static_cast<ElfW(Sym)*>(symbol)->st_size / sizeof(uint64_t); ++i) {
    if (peek(state + i) != count) continue;
    if (matches == words_.size()) return;
    words_[matches++] = state + i;
  }
  // The true counter is among the matches only if it stood still during the search.
  if (loads() == count) found_ = matches;
#endif
}

}  // namespace convoy
