// Turns a device pointer that would crash the MPI into an MPI error.
#include "mpi/decode/buffer_blocks.h"
#include "mpi/entry/generic_call.h"
#include "mpi/entry/serve.h"
#include "mpi/pmpi/errors.h"
#include "mpi/route/awareness.h"

namespace convoy::mpi {
namespace {

bool is_beyond_the_host(const GenericCall& call, size_t at) {
  // The origin buffer is ignored then.
  if (at == 0 && call.has('a') && call.get<MPI_Op>('a') == MPI_NO_OP) return false;
  const auto* address = call.at<const void*>(at);
  const char next = call.letter(at + 1);
  if ((next == 'n' || next == 'z') && call.count_at(at + 1) <= 0) return false;
  if (next != 'n' || call.letter(at + 2) != 't') {
    return gpu::Place::of(gpu::locate(address)).beyond_the_host;
  }
  BufferBlocks side;
  return side.describe_equal(address, call.count_at(at + 1), call.at<MPI_Datatype>(at + 2)) &&
         side.survey().beyond_the_host;
}

int refuse(const GenericCall& call) {
  const std::string cause =
      "a buffer is in GPU memory, which this MPI cannot reach and Convoy does not stage for this"
      " call. Copy it to host memory first.";
  if (!call.has('w') && !call.has('f')) {
    return raise(call.function, call.site().comm, cause, MPI_ERR_BUFFER);
  }
  announce(call.function, cause);
  if (call.has('w')) PMPI_Win_call_errhandler(call.get<MPI_Win>('w'), MPI_ERR_BUFFER);
  if (call.has('f')) PMPI_File_call_errhandler(call.get<MPI_File>('f'), MPI_ERR_BUFFER);
  return MPI_ERR_BUFFER;
}

int guard(GenericCall& call) {
  return guarded(call.function, call.site().comm, [&] {
    if (device_pointers_pass() || (call.has('e') && call.get<int>('e') == MPI_PROC_NULL)) {
      return call.pass();
    }
    for (size_t at = 0; at < call.size(); ++at) {
      const char letter = call.letter(at);
      if ((letter != 'b' && letter != 'B') || !is_beyond_the_host(call, at)) continue;
      if (letter == 'B') {
        // The other ranks may have host buffers, so this one takes part without data.
        call.set(at, 0);
        call.set(at + 1, 0);
        call.pass();
      }
      return refuse(call);
    }
    return call.pass();
  });
}

}  // namespace

void guard_unserved_calls() {
#define CONVOY_SERVE(id, ...) serve<shim::id>(GenericEntries<shim::id, guard>::unless_on_host);
  CONVOY_UNSERVED(CONVOY_SERVE)
#undef CONVOY_SERVE
}

}  // namespace convoy::mpi
