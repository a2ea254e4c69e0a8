#include "base/library_watch.h"

#include <dlfcn.h>
#include <link.h>

#include <vector>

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

LibraryWatch::LibraryWatch([[maybe_unused]] const char* trial) {
#ifdef __GLIBC__
  const auto* state = static_cast<const uint64_t*>(dlsym(RTLD_DEFAULT, "_rtld_global"));
  Dl_info info;
  void* symbol = nullptr;
  if (state == nullptr || dladdr1(state, &info, &symbol, RTLD_DL_SYMENT) == 0 ||
      symbol == nullptr) {
    return;
  }
  const uint64_t before = loads();
  std::vector<const uint64_t*> matches;
  for (size_t i = 0; i < static_cast<ElfW(Sym)*>(symbol)->st_size / sizeof(uint64_t); ++i) {
    if (peek(state + i) == before) matches.push_back(state + i);
  }
  // The number of libraries that are loaded may match too, but it falls again.
  void* library = dlopen(trial, RTLD_LAZY | RTLD_LOCAL);
  library != nullptr ? static_cast<void>(dlclose(library)) : static_cast<void>(dlerror());
  const uint64_t after = loads();
  for (const uint64_t* word : matches) {
    if (after > before && peek(word) == after) word_ = word;
  }
#endif
}

}  // namespace convoy
