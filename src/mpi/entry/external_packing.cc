// Stages MPI_Pack_external and MPI_Unpack_external, since only MPI knows the representation.
#include "mpi/entry/generic_entries.h"
#include "mpi/entry/serve.h"
#include "mpi/pmpi/awareness.h"
#include "mpi/request/staged_call.h"
#include "mpi/staging/mirror.h"

namespace convoy::mpi {
namespace {

int convert_externally(GenericCall& call) {
  const bool packs = narrow_form(call.function) == shim::kPack_external;
  const size_t data_at = packs ? 1 : 4;
  const size_t packed_at = packs ? 4 : 1;
  static_assert(sizeof(MPI_Aint) == sizeof(int64_t) && sizeof(MPI_Count) == sizeof(int64_t));
  auto* position = call.at<int64_t*>(packed_at + 2);
  BufferArguments data{call.at<void*>(data_at), call.count_at(data_at + 1),
                       call.at<MPI_Datatype>(data_at + 2)};
  BufferBlocks side;
  if (device_pointers_pass() || position == nullptr || *position < 0 ||
      !side.describe_each(data, 1) || side.bytes() == 0) {
    return call.pass();
  }
  char* packed = displace(call.at<void*>(packed_at), *position);
  const gpu::Place data_place = side.survey();
  const gpu::Place packed_place = gpu::Place::of(gpu::locate(call.at<void*>(packed_at)));
  if (data_place.device == nullptr && packed_place.device == nullptr) return call.pass();

  MPI_Aint each = 0;
  const int measured = PMPI_Pack_external_size(call.at<const char*>(0), 1, data.type, &each);
  if (measured != MPI_SUCCESS) return measured;
  const int64_t bytes = each * data.count;
  if (bytes > call.count_at(packed_at + 1) - *position) {
    throw MpiError(MPI_ERR_TRUNCATE,
                   text(bytes, " bytes at position ", *position, " do not fit a buffer of ",
                        call.count_at(packed_at + 1)));
  }
  StagedCall staged{{}, Record(call.site()), Reason::unaware_mpi, side.bytes()};
  mirror(side, data_place, {packs, !packs, false}, data, staged.staging);
  call.set(data_at, data.address);
  if (packed_place.device != nullptr) {
    char* host = staged.staging.lease(*packed_place.device, bytes);
    packs ? staged.staging.add_upload({host}, {packed}, bytes, packed_place)
          : staged.staging.add_download({host}, {packed}, bytes, packed_place);
    call.set(packed_at, displace(host, -*position));
  }
  return run_staged(call.site(), std::move(staged), [&] { return call.pass(); });
}

}  // namespace

void serve_external_packing() {
#define CONVOY_SERVE(id, ...) \
  serve<shim::id>(GenericEntries<shim::id, guarding<convert_externally>>::unless_on_host);
  CONVOY_EXTERNAL_PACKING(CONVOY_SERVE)
#undef CONVOY_SERVE
}

}  // namespace convoy::mpi
