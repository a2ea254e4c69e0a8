#include "base/library.h"

#include <link.h>

namespace convoy {

void* loaded_library(std::string_view stem) {
  struct Search {
    std::string_view stem;
    std::string path;
  } search{stem, {}};
  const auto visit = [](dl_phdr_info* info, size_t, void* data) {
    auto& wanted = *static_cast<Search*>(data);
    const std::string_view path = info->dlpi_name;
    if (path.substr(path.rfind('/') + 1, wanted.stem.size()) != wanted.stem) return 0;
    wanted.path = path;
    return 1;
  };
  if (dl_iterate_phdr(visit, &search) == 0) return nullptr;
  void* library = dlopen(search.path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  dlerror();
  return library;
}

void* load_library(std::initializer_list<const char*> names, std::string& refusal) {
  refusal.clear();
  for (const char* name : names) {
    void* library = dlopen(name, RTLD_LAZY);
    const char* complaint = dlerror();
    if (library != nullptr) {
      refusal.clear();
      return library;
    }
    if (refusal.empty()) refusal = complaint != nullptr ? complaint : name;
  }
  return nullptr;
}

}  // namespace convoy
