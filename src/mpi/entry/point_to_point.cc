// Stages messages in device memory. They travel packed, which matches any type at the other end, so
// that a face of a large array needs no more host memory than its data.
#include <climits>

#include "mpi/comm/refusals.h"
#include "mpi/decode/buffer_blocks.h"
#include "mpi/entry/generic_entries.h"
#include "mpi/entry/serve.h"
#include "mpi/pmpi/awareness.h"
#include "mpi/pmpi/errors.h"
#include "mpi/request/request.h"
#include "mpi/request/request_table.h"
#include "mpi/staging/mirror.h"

namespace convoy::mpi {
namespace {

// For the buffer, count and type from word `at` on.
void stage_message(GenericCall& call, size_t at, StagedCall& staged) {
  if (call.letter(at + 3) == 'e' && call.at<int>(at + 3) == MPI_PROC_NULL) return;
  const auto* address = call.at<const void*>(at);
  const int64_t count = call.count_at(at + 1);
  BufferBlocks side;
  if (!side.describe_equal(address, count, call.at<MPI_Datatype>(at + 2))) return;
  const gpu::Place place = side.survey();
  if (place.device == nullptr) return;
  require_committed(side);

  const uint64_t bytes = side.bytes();
  const gpu::Operand user = side.type()->operand(address, count);
  const gpu::Operand host{staged.staging.lease(*place.device, bytes)};
  const bool receives = call.letter(at) != 's';
  // MPICH leaves the status of MPI_Isendrecv undefined. There the whole buffer makes the round
  // trip.
  const bool told = call.has('u') || !(call.has('s') || call.has('x'));
  if (call.letter(at) != 'd' || !told) staged.staging.add_download(host, user, bytes, place);
  if (receives) staged.staging.add_upload(host, user, bytes, place);
  staged.status_tells_size |= receives && told;
  if (call.letter(at) == 'd' && call.letter(at + 3) == 'e' && !call.has('s') &&
      call.at<int>(at + 3) != MPI_ANY_SOURCE) {
    staged.envelope = {call.site().comm, call.at<int>(at + 3), call.at<int>(at + 4)};
  }
  staged.bytes = std::max(staged.bytes, bytes);

  const bool huge = bytes > INT_MAX;
  call.set(at, host.address);
  call.set(at + 1, huge ? 1 : bytes);
  call.set(at + 2, huge ? make_packed_type(bytes, 0, staged.staging) : MPI_PACKED);
}

int stage(GenericCall& call) {
  const Site site = call.site();
  return guarded(site.function, site.comm, [&] {
    if (device_pointers_pass() || (site.form != Form::blocking && site.request == nullptr)) {
      return call.pass();
    }
    StagedCall staged{{}, Record(site), engine::Reason::unaware_mpi};
    for (const char letter : {'s', 'd', 'x'}) {
      if (call.has(letter)) stage_message(call, call.find(letter), staged);
    }
    if (staged.staging.empty()) return call.pass();
    return run_staged(site, std::move(staged), [&](MPI_Status* status) {
      if (!call.has('u')) return call.pass();
      auto* given = call.get<MPI_Status*>('u');
      if (given == MPI_STATUS_IGNORE) call.set(call.find('u'), status);
      const int result = call.pass();
      if (given != MPI_STATUS_IGNORE) *status = *given;
      return result;
    });
  });
}

template <Function function, auto entry>
struct ThenOrphans;

template <Function function, class... Words, int (*entry)(Words...)>
struct ThenOrphans<function, entry> {
  static int enter(Words... words) { return requests::after_orphans(entry(words...), function); }
};

template <Function function>
void serve_one() {
  constexpr auto kEntry = GenericEntries<function, stage>::unless_on_host;
  if constexpr (kArgumentKinds[function].back() == 'u') {
    serve<function>(ThenOrphans<function, kEntry>::enter);
  } else {
    serve<function>(kEntry);
  }
}

}  // namespace

void serve_point_to_point() {
#define CONVOY_SERVE(id, ...) serve_one<shim::id>();
  CONVOY_POINT_TO_POINT(CONVOY_SERVE)
#undef CONVOY_SERVE
}

}  // namespace convoy::mpi
