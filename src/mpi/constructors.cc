// Arms each new communicator, if CONVOY_ARM says so.
#include "base/settings.h"
#include "mpi/boundary.h"
#include "mpi/communicator.h"
#include "mpi/serve.h"
#include "mpi/word_call.h"
#include "mpi/world.h"

namespace convoy::mpi {
namespace {

int construct(WordCall& call) {
  const int result = call.pass();
  if (result != MPI_SUCCESS || World::get() == nullptr || !settings().arm) return result;
  MPI_Comm made = *call.get<MPI_Comm*>('o');
  return guarded(call.function, made, [&] {
    if (Communicator* state = Communicator::of(made)) state->ask_if_due();
    return MPI_SUCCESS;
  });
}

}  // namespace

void serve_constructors() {
#define CONVOY_SERVE(id, ...) serve<shim::id>(WordEntries<shim::id, construct>::always);
  CONVOY_CONSTRUCTORS(CONVOY_SERVE)
#undef CONVOY_SERVE
}

}  // namespace convoy::mpi
