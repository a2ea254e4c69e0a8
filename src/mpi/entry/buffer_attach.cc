// MPI_Buffer_attach and its kin. The buffer and its size are their last arguments.
#include "mpi/entry/generic_entries.h"
#include "mpi/entry/serve.h"
#include "mpi/pmpi/awareness.h"
#include "mpi/staging/attached_buffers.h"

namespace convoy::mpi {
namespace {

int attach_buffer(GenericCall& call) {
  const size_t at = call.size() - 2;
  const int64_t bytes = call.count_at(at + 1);
  if (bytes <= 0 || device_pointers_pass() || gpu::locate(call.at<void*>(at)).device == nullptr)
    return call.pass();
  // A session's handle is as wide as a communicator's.
  const Word owner = at == 0 ? 0 : word_of(call.at<MPI_Comm>(0));
  void* stand_in = attached_buffers::stand_in_for(call.at<void*>(at), bytes, owner);
  call.set(at, stand_in);
  const int result = call.pass();
  if (result != MPI_SUCCESS) attached_buffers::release(stand_in);
  return result;
}

int detach_buffer(GenericCall& call) {
  const int result = call.pass();
  auto* buffer = call.at<void**>(call.size() - 2);
  if (result == MPI_SUCCESS) *buffer = attached_buffers::release(*buffer);
  return result;
}

}  // namespace

void serve_attached_buffers() {
#define CONVOY_SERVE(id, ...) \
  serve<shim::id>(GenericEntries<shim::id, guarding<attach_buffer>>::unless_on_host);
  CONVOY_ATTACHING(CONVOY_SERVE)
#undef CONVOY_SERVE
#define CONVOY_SERVE(id, ...) serve<shim::id>(GenericEntries<shim::id, detach_buffer>::always);
  CONVOY_DETACHING(CONVOY_SERVE)
#undef CONVOY_SERVE
}

}  // namespace convoy::mpi
