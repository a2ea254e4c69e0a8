// Links to no MPI, and opens a library that does with RTLD_LOCAL, as Python and Julia do.
#include <dlfcn.h>

#include <cstdio>

int main(int argc, char** argv) {
  void* plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : nullptr;
  if (plugin == nullptr) {
    std::fprintf(stderr, "%s\n", argc == 2 ? dlerror() : "usage: plugin_host LIBRARY");
    return 1;
  }
  return reinterpret_cast<int (*)()>(dlsym(plugin, "run_plugin"))();
}
