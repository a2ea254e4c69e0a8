// What Convoy tells a program that asks whether its MPI is GPU-aware.
#include "base/settings.h"
#include "gpu/discovery/runtimes.h"
#include "mpi/entry/serve.h"
#include "mpi/pmpi/awareness.h"

namespace convoy::mpi {
namespace {

using gpu::Vendor;

// Whether Convoy gives a yes of its own.
bool convoy_says_yes(Vendor vendor) {
  try {
    return !settings().disable && (settings().mpi_aware == Override::yes ||
                                   (settings().advertise && gpu::can_serve(vendor)));
  } catch (const Error&) {
    return false;  // MPI_Init names the bad setting
  }
}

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

}  // namespace

void serve_queries() {
  serve<shim::kXQuery_cuda_support>(query<Vendor::cuda>);
  serve<shim::kXQuery_rocm_support>(query<Vendor::rocm>);
  serve<shim::kXQuery_hip_support>(query<Vendor::rocm>);
  serve<shim::kXQuery_ze_support>(query<Vendor::level_zero>);
  serve<shim::kXGPU_query_support>(query_gpu);
}

}  // namespace convoy::mpi
