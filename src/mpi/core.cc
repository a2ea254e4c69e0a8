// Where the shim enters the core.
#include <cstring>

#include "base/log.h"
#include "config.h"
#include "mpi/last_route.h"
#include "mpi/real.h"
#include "mpi/serve.h"
#include "mpi/world.h"

namespace convoy::mpi {
namespace {

template <shim::Function function, class... Arguments>
int init(Arguments... arguments) {
  const int result = real<function>(arguments...);
  if (result != MPI_SUCCESS) return result;
  try {
    World::start();
  } catch (const std::exception& error) {
    say(text("MPI_Init: ", error.what()));
    return PMPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  }
  return MPI_SUCCESS;
}

}  // namespace

extern "C" __attribute__((visibility("default"))) bool convoy_core_connect(
    const char* version, shim::Connection* offered) {
  if (std::strcmp(version, PACKAGE_VERSION) != 0) return false;
  connection = *offered;
  serve<shim::kInit>(init<shim::kInit, int*, char***>);
  serve<shim::kInit_thread>(init<shim::kInit_thread, int*, char***, int, int*>);
  serve_collectives();
  serve_point_to_point();
  serve_local_calls();
  serve_completion();
  serve_constructors();
  serve_queries();
  serve_hints();
  serve_extensions();
  guard_unserved_calls();
  fill_gaps();
  connection.api.last_route = describe_last_route;
  *offered = connection;
  return true;
}

}  // namespace convoy::mpi
