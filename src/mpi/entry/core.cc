// Where the shim, or Open MPI's coll component, enters the core.
#include <cstdlib>
#include <cstring>

#include "base/log.h"
#include "component/glue.h"
#include "config.h"
#include "mpi/bootstrap/world.h"
#include "mpi/comm/communicator.h"
#include "mpi/diagnostics/last_route.h"
#include "mpi/entry/serve.h"
#include "mpi/pmpi/errors.h"
#include "mpi/pmpi/real.h"
#include "mpi/request/request_table.h"

namespace convoy::mpi {
namespace {

void start_world() {
  try {
    World::start();
  } catch (const std::exception& error) {
    say(text("MPI_Init: ", error.what()));
    PMPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  }
}

template <shim::Function function, class... Arguments>
int init(Arguments... arguments) {
  const int result = real<function>(arguments...);
  if (result == MPI_SUCCESS) start_world();
  return result;
}

void serve_everything() {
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
  stand_in_for_missing_functions();
  connection.api.last_route = describe_last_route;
}

shim::Entry served_by_name(const char* name) {
  for (int i = 0; i < shim::kFunctions; ++i) {
    if (std::strcmp(shim::kProfilingNames[i], name) == 0) return connection.served[i];
  }
  return nullptr;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

bool convoy_core_connect(const char* version, shim::Connection* offered) {
  if (std::strcmp(version, PACKAGE_VERSION) != 0) return false;
  connection = *offered;
  serve_everything();
  *offered = connection;
  return true;
}

bool convoy_core_attach(const char* version, convoy_glue* glue) {
  if (std::strcmp(version, PACKAGE_VERSION) != 0) return false;
  for (int i = 0; i < shim::kFunctions; ++i) {
    connection.served[i] = connection.real[i] = glue->real(shim::kProfilingNames[i]);
  }
  setting_fallback = glue->setting;
  caller_raises_errors = true;
  serve_everything();
  glue->served = served_by_name;
  glue->start = start_world;
  Communicator::outlives_its_attribute = true;
  glue->forget = Communicator::destroy;
  glue->owns = [](MPI_Request request) { return requests::find(request) != nullptr; };
  glue->last_route = describe_last_route;
  return true;
}
}
#pragma GCC visibility pop

}  // namespace convoy::mpi
