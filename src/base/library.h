// Libraries that are loaded at run time.
#pragma once

#include <dlfcn.h>

#include <string>
#include <string_view>

namespace convoy {

// The library that the process has loaded whose file name starts so, or null.
void* loaded_library(std::string_view stem);
// Unlike that, this does not keep it from being unloaded.
bool is_loaded(std::string_view stem);

// Null if none of the names loads; then `refusal` has the loader's words on the first. Neither
// function leaves an error for the program's dlerror() to find.
void* load_library(std::initializer_list<const char*> names, std::string& refusal);

template <class Function>
bool find_symbol(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (function == nullptr) dlerror();
  return function != nullptr;
}

// Calls a function whose result is 0 for success, if the library has it.
template <class... Arguments>
bool call_if_there(void* library, const char* name, Arguments... arguments) {
  int (*function)(Arguments...) = nullptr;
  return find_symbol(library, name, function) && function(arguments...) == 0;
}

// For a library that takes a setting only from there. The entry is NAME=value, and lives for ever.
// A value that the user has given stays. Unlike setenv, it is safe while other threads call getenv.
void add_to_environment(const char* entry);

}  // namespace convoy
