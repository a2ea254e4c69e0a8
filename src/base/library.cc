#include "base/library.h"

#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace convoy {

namespace {

// Empty if there is none.
std::string path_of_loaded(std::string_view stem) {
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
  dl_iterate_phdr(visit, &search);
  return search.path;
}

}  // namespace

bool is_loaded(std::string_view stem) { return !path_of_loaded(stem).empty(); }

void* loaded_library(std::string_view stem) {
  const std::string path = path_of_loaded(stem);
  if (path.empty()) return nullptr;
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  dlerror();
  return library;
}

void* load_library(std::initializer_list<const char*> names, std::string& refusal) {
  refusal.clear();
  for (const char* name : names) {
    void* library = dlopen(name, RTLD_LAZY);
    const char* error_text = dlerror();
    if (library != nullptr) {
      refusal.clear();
      return library;
    }
    if (refusal.empty()) refusal = error_text != nullptr ? error_text : name;
  }
  return nullptr;
}

void add_to_environment(const char* entry) {
  if (std::getenv(std::string(entry, std::strchr(entry, '=')).c_str()) != nullptr) return;
  size_t count = 0;
  while (environ[count] != nullptr) ++count;
  // Neither list is ever freed, since a thread may be reading it.
  char** longer = new char* [count + 2] {};
  *std::copy_n(environ, count, longer) = const_cast<char*>(entry);
  __atomic_store_n(&environ, longer, __ATOMIC_RELEASE);
}

}  // namespace convoy
