// What the core knows about the functions in the shim's table.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <string_view>

#include "mpi/pmpi/form.h"
#include "shim/functions.h"

namespace convoy::mpi {

using shim::Function;

constexpr const char* name_of(Function function) {
  return function < shim::kFunctions ? shim::kProfilingNames[function] + 1
                                     : "convoy_reduce_scatter";
}

#define CONVOY_SIGNATURE(id, symbol, count, extra, signature) {signature, (count) + (extra)},
inline constexpr std::string_view kArgumentKinds[] = {CONVOY_FUNCTIONS(CONVOY_SIGNATURE)};
#undef CONVOY_SIGNATURE

#define CONVOY_CHECK_LENGTH(id, symbol, count, extra, signature) \
  static_assert(sizeof(signature) == (count) + (extra) + 1);
CONVOY_FUNCTIONS(CONVOY_CHECK_LENGTH)
#undef CONVOY_CHECK_LENGTH

// Whether it is a large-count form.
constexpr bool is_wide(Function function) {
  const std::string_view name = name_of(function);
  return name.substr(name.size() - 2) == "_c";
}

constexpr Function narrow_form(Function function) {
  return is_wide(function) ? static_cast<Function>(function - 1) : function;
}

// What every call that Convoy serves has in common.
struct Site {
  Function function;
  MPI_Comm comm;  // null if the function takes none
  Form form = Form::blocking;
  MPI_Request* request = nullptr;
};

}  // namespace convoy::mpi
