#pragma once

#include <dlfcn.h>

#include "base/error.h"

namespace convoy::bench {

// The MPI library's own function, which Convoy has no part in. Null if it has none.
inline void* find_underneath(const char* name) {
  Dl_info mpi{};
  dladdr(dlsym(RTLD_DEFAULT, "PMPI_Comm_rank"), &mpi);
  return dlsym(dlopen(mpi.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
}

template <class Function>
Function* underneath(const char* name) {
  void* function = find_underneath(name);
  if (function == nullptr) fail("cannot find ", name, " in the MPI library");
  return reinterpret_cast<Function*>(function);
}

}  // namespace convoy::bench
