// Stages messages in device memory. They travel packed, which matches any type at the other end, so
// that a face of a large array needs no more host memory than its data.
#include <climits>

#include "mpi/awareness.h"
#include "mpi/boundary.h"
#include "mpi/request.h"
#include "mpi/request_table.h"
#include "mpi/serve.h"
#include "mpi/side.h"
#include "mpi/word_call.h"

namespace convoy::mpi {
namespace {

// One element of so many packed bytes.
MPI_Datatype make_huge_type(uint64_t bytes, Staging& staging) {
  MPI_Datatype gibibyte = MPI_DATATYPE_NULL;
  check(PMPI_Type_contiguous(kGiB, MPI_PACKED, &gibibyte), "MPI_Type_contiguous");
  const std::array lengths = {static_cast<int>(bytes / kGiB), static_cast<int>(bytes % kGiB)};
  const std::array places = {MPI_Aint{0}, static_cast<MPI_Aint>(round_down(bytes, kGiB))};
  const std::array<MPI_Datatype, 2> types = {gibibyte, MPI_PACKED};
  MPI_Datatype whole = MPI_DATATYPE_NULL;
  check(PMPI_Type_create_struct(2, lengths.data(), places.data(), types.data(), &whole),
        "MPI_Type_create_struct");
  PMPI_Type_free(&gibibyte);
  PMPI_Type_commit(&whole);
  staging.keep({nullptr, [whole](const void*) mutable { PMPI_Type_free(&whole); }});
  return whole;
}

// For the buffer, count and type from word `at` on.
void stage_message(WordCall& call, size_t at, StagedCall& staged) {
  if (call.letter(at + 3) == 'e' && call.at<int>(at + 3) == MPI_PROC_NULL) return;
  const auto* address = call.at<const void*>(at);
  const int64_t count = call.count_at(at + 1);
  Side side;
  if (!side.describe_equal(address, count, call.at<MPI_Datatype>(at + 2))) return;
  const gpu::Place place = side.survey();
  if (place.device == nullptr) return;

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
  staged.bytes = std::max(staged.bytes, bytes);

  const bool huge = bytes > INT_MAX;
  call.set(at, host.address);
  call.set(at + 1, huge ? 1 : bytes);
  call.set(at + 2, huge ? make_huge_type(bytes, staged.staging) : MPI_PACKED);
}

int stage(WordCall& call) {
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

template <auto entry>
struct ThenOrphans;

template <class... Words, int (*entry)(Words...)>
struct ThenOrphans<entry> {
  static int enter(Words... words) { return requests::after_orphans(entry(words...)); }
};

template <Function function>
void serve_one() {
  constexpr auto kEntry = WordEntries<function, stage>::unless_on_host;
  if constexpr (kSignatures[function].back() == 'u') {
    serve<function>(ThenOrphans<kEntry>::enter);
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
