#pragma once

#include <dlfcn.h>

#include "base/error.h"

namespace convoy::bench {

// The MPI library's own function, which Convoy has no part in.
template <class Function>
Function* underneath(const char* name) {
  Dl_info mpi{};
  dladdr(dlsym(RTLD_NEXT, "PMPI_Comm_rank"), &mpi);
  void* function = dlsym(dlopen(mpi.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
  if (function == nullptr) fail("cannot find ", name, " in the MPI library");
  return reinterpret_cast<Function*>(function);
}

}  // namespace convoy::bench
