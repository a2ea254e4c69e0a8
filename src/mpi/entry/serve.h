// Puts Convoy's functions in the place of the MPI's.
#pragma once

#include "mpi/pmpi/real.h"

namespace convoy::mpi {

void serve(Function function, shim::Entry replacement);
shim::Entry served(Function function);

template <Function function, class... Arguments>
void serve(int (*replacement)(Arguments...)) {
  static_assert(sizeof...(Arguments) == kArgumentKinds[function].size());
  serve(function, reinterpret_cast<shim::Entry>(replacement));
}

// One for each file.
void serve_lifecycle();
void serve_sessions();
void serve_collectives();
void serve_point_to_point();
void serve_probes();
void serve_local_calls();
void serve_files();
void serve_one_sided();
void serve_windows();
void serve_partitioned();
void serve_external_packing();
void serve_attached_buffers();
void serve_completion();
void serve_constructors();
void serve_queries();
void serve_mpich_streams();
void serve_extensions(shim::Api& api);
// Comes last, and stands in for each function that this MPI lacks.
void stand_in_for_missing_functions(shim::Connection& connection);

}  // namespace convoy::mpi
