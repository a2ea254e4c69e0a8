// The MPI functions that Convoy intercepts, and how the shim and a core meet.
#pragma once

// X(name, number of arguments)
// clang-format off
#define CONVOY_FUNCTIONS(X) \
  X(Init, 2) X(Init_thread, 4) \
  X(Bcast, 5) X(Reduce, 7) X(Allreduce, 6) X(Reduce_scatter, 6) X(Reduce_scatter_block, 6) \
  X(Scan, 6) X(Exscan, 6) X(Gather, 8) X(Gatherv, 9) X(Scatter, 8) X(Scatterv, 9) \
  X(Allgather, 7) X(Allgatherv, 8) X(Alltoall, 7) X(Alltoallv, 9) X(Alltoallw, 9)
// clang-format on

namespace convoy::shim {

enum Function {
#define CONVOY_ENUMERATOR(name, arguments) k##name,
  CONVOY_FUNCTIONS(CONVOY_ENUMERATOR)
#undef CONVOY_ENUMERATOR
      kFunctions
};

using Entry = void (*)();

struct Connection {
  Entry real[kFunctions];    // the MPI's PMPI entry points
  Entry served[kFunctions];  // the same, until the core puts its own in their place
  const char* (*last_route)();
};

// The only symbol that a core exports. It refuses a shim of another version.
using Connect = bool(const char* version, Connection* connection);
constexpr const char* kConnectSymbol = "convoy_core_connect";

}  // namespace convoy::shim
