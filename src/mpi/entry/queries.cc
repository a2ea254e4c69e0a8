// What Convoy tells a program that asks whether its MPI is GPU-aware, or for an object's info.
#include "mpi/comm/communicator.h"
#include "mpi/comm/hints.h"
#include "mpi/comm/memory_kinds.h"
#include "mpi/entry/generic_entries.h"
#include "mpi/entry/serve.h"
#include "mpi/pmpi/awareness.h"

namespace convoy::mpi {
namespace {

using gpu::Vendor;

template <Vendor vendor>
int query() {
  return convoy_says_yes(vendor) || mpi_says_yes(vendor) ? 1 : 0;
}

int query_gpu(int kind, int* supported) {
  const auto* vendor = std::find_if(gpu::kVendors.begin(), gpu::kVendors.end(),
                                    [&](Vendor one) { return traits(one).mpix_kind == kind; });
  const bool known = vendor != gpu::kVendors.end();
  const bool ours = known && supported != nullptr && convoy_says_yes(*vendor);
  if (!ours && mpi_has(shim::kXGPU_query_support)) {
    return real<shim::kXGPU_query_support>(kind, supported);
  }
  if (supported == nullptr) return MPI_ERR_ARG;
  *supported = ours || (known && mpi_says_yes(*vendor)) ? 1 : 0;
  return MPI_SUCCESS;
}

int get_info(GenericCall& call) {
  const int result = call.pass();
  if (result != MPI_SUCCESS) return result;
  const MPI_Info info = *call.at<MPI_Info*>(1);
  memory_kinds::add_served(info);
  if (call.has('c') && Communicator::takes_hints())
    write_hints(*Communicator::of(call.site().comm)->options(), info);
  return result;
}

}  // namespace

void serve_queries() {
  serve<shim::kXQuery_cuda_support>(query<Vendor::cuda>);
  serve<shim::kXQuery_rocm_support>(query<Vendor::rocm>);
  serve<shim::kXQuery_hip_support>(query<Vendor::rocm>);
  serve<shim::kXQuery_ze_support>(query<Vendor::level_zero>);
  serve<shim::kXGPU_query_support>(query_gpu);
#define CONVOY_SERVE(id, ...) serve<shim::id>(GenericEntries<shim::id, guarding<get_info>>::always);
  CONVOY_INFO_QUERIES(CONVOY_SERVE)
#undef CONVOY_SERVE
}

}  // namespace convoy::mpi
