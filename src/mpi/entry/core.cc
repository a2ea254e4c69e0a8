// Where the shim, or Open MPI's coll component, enters the core.
#include <cstring>

#include "component/glue.h"
#include "config.h"
#include "mpi/comm/communicator.h"
#include "mpi/diagnostics/last_route.h"
#include "mpi/entry/lifecycle.h"
#include "mpi/entry/serve.h"
#include "mpi/pmpi/errors.h"
#include "mpi/request/request_table.h"
#include "mpi/world/world.h"

namespace convoy::mpi {
namespace {

// The core's copy, which the shim gets back once it is filled in.
shim::Connection core;

void serve_everything() {
  serve_lifecycle();
  serve_sessions();
  serve_collectives();
  serve_point_to_point();
  serve_probes();
  serve_mpich_streams();
  serve_local_calls();
  serve_files();
  serve_one_sided();
  serve_windows();
  serve_partitioned();
  serve_external_packing();
  serve_attached_buffers();
  serve_completion();
  serve_constructors();
  serve_queries();
  serve_extensions(core.api);
  stand_in_for_missing_functions(core);
  RealFunctions::bind(core);
  core.api.last_route = LastRoute::in_words;
  core.api.launches_and_copies = gpu::Device::launches_and_copies;
}

shim::Entry served_by_name(const char* name) {
  for (int i = 0; i < shim::kFunctions; ++i) {
    if (std::strcmp(shim::kProfilingNames[i], name) == 0) return core.served[i];
  }
  return nullptr;
}

}  // namespace

void serve(Function function, shim::Entry replacement) { core.served[function] = replacement; }
shim::Entry served(Function function) { return core.served[function]; }

#pragma GCC visibility push(default)
extern "C" {

bool convoy_core_connect(const char* version, shim::Connection* offered) {
  if (std::strcmp(version, PACKAGE_VERSION) != 0) return false;
  core = *offered;
  serve_everything();
  requests::deliver_orphans_through(core.after_call);
  World::find_count_of_calls_at(core.calls);
  *offered = core;
  return true;
}

bool convoy_core_attach(const char* version, convoy_glue* glue) {
  if (std::strcmp(version, PACKAGE_VERSION) != 0) return false;
  for (int i = 0; i < shim::kFunctions; ++i) {
    core.served[i] = core.real[i] = glue->real(shim::kProfilingNames[i]);
  }
  set_setting_fallback(glue->setting);
  leave_raising_to_the_caller();
  serve_everything();
  glue->served = served_by_name;
  glue->start = [] { start_convoy(MPI_COMM_WORLD, true); };
  Communicator::outlive_attributes();
  glue->forget = Communicator::destroy;
  glue->owns = [](MPI_Request request) { return requests::find(request) != nullptr; };
  glue->last_route = LastRoute::in_words;
  return true;
}
}
#pragma GCC visibility pop

}  // namespace convoy::mpi
