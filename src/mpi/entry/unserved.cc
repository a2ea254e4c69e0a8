// Turns a device pointer that would crash the MPI into an MPI error.
#include "mpi/decode/buffer_blocks.h"
#include "mpi/entry/generic_entries.h"
#include "mpi/entry/serve.h"
#include "mpi/pmpi/awareness.h"
#include "mpi/pmpi/errors.h"
#include "mpi/request/staged_call.h"

namespace convoy::mpi {
namespace {

gpu::Place place_of(const GenericCall& call, size_t at) {
  const auto* address = call.at<const void*>(at);
  const char next = call.letter(at + 1);
  if ((next == 'n' || next == 'z') && call.count_at(at + 1) <= 0) return {};
  // A partitioned call has two factors.
  if (next == 'n' && call.letter(at + 2) == 'z' && call.count_at(at + 2) <= 0) return {};
  if (next != 'n' || call.letter(at + 2) != 't') return gpu::Place::of(gpu::locate(address));
  BufferBlocks side;
  return side.describe_equal(address, call.count_at(at + 1), call.at<MPI_Datatype>(at + 2))
             ? side.survey()
             : gpu::Place{};
}

int guard(GenericCall& call) {
  return guarded(call, [&] {
    if (device_pointers_pass() || (call.has('e') && call.get<int>('e') == MPI_PROC_NULL)) {
      return call.pass();
    }
    for (size_t at = 0; at < call.size(); ++at) {
      const char letter = call.letter(at);
      if (letter != 'b' && letter != 'B') continue;
      if (const gpu::Place place = place_of(call, at); !place.beyond_the_host) {
        await_program_stream(call.function, place);
        continue;
      }
      if (letter == 'B') {
        // The other ranks may have host buffers, so this one takes part without data.
        call.set(at, 0);
        call.set(at + 1, 0);
        call.pass();
      }
      throw MpiError(MPI_ERR_BUFFER,
                     "a buffer is in GPU memory, which this MPI cannot reach and Convoy does not "
                     "stage for this"
                     " call. Copy it to host memory first.");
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
