// Who knows about GPUs: what the MPI tells Convoy, and what Convoy tells the program.
#include "mpi/awareness.h"

#include "base/error.h"
#include "base/settings.h"
#include "gpu/backend.h"
#include "mpi/real.h"
#include "mpi/serve.h"

namespace convoy::mpi {
namespace {

using gpu::Vendor;

// MPIX_GPU_SUPPORT_CUDA and MPIX_GPU_SUPPORT_HIP
constexpr int kind_of(Vendor vendor) { return vendor == Vendor::cuda ? 0 : 2; }

bool mpi_is_aware_of(Vendor vendor) {
  // This one first, since MPICH's other queries call it by its PMPIX_ name, which is Convoy's.
  if (connection.real[shim::kXGPU_query_support] != nullptr) {
    int supported = 0;
    return real<shim::kXGPU_query_support>(kind_of(vendor), &supported) == MPI_SUCCESS &&
           supported != 0;
  }
  const auto says_yes = [](Function query) {
    return connection.real[query] != nullptr &&
           reinterpret_cast<int (*)()>(connection.real[query])() == 1;
  };
  if (vendor == Vendor::cuda) return says_yes(shim::kXQuery_cuda_support);
  return says_yes(shim::kXQuery_rocm_support) || says_yes(shim::kXQuery_hip_support);
}

bool convoy_says_yes(Vendor vendor) {
  try {
    return settings().advertise && !settings().disable && gpu::can_serve(vendor);
  } catch (const Error&) {
    return false;  // MPI_Init names the bad setting
  }
}

template <Vendor vendor>
int query() {
  return convoy_says_yes(vendor) || mpi_is_aware_of(vendor) ? 1 : 0;
}

int query_gpu(int kind, int* supported) {
  const Vendor vendor = kind == kind_of(Vendor::cuda) ? Vendor::cuda : Vendor::rocm;
  const bool known = kind == kind_of(vendor);
  const bool ours = known && supported != nullptr && convoy_says_yes(vendor);
  if (!ours && connection.real[shim::kXGPU_query_support] != nullptr) {
    return real<shim::kXGPU_query_support>(kind, supported);
  }
  if (supported == nullptr) return MPI_ERR_ARG;
  *supported = ours || (known && mpi_is_aware_of(vendor)) ? 1 : 0;
  return MPI_SUCCESS;
}

}  // namespace

bool device_pointers_pass() {
  static const gpu::Vendors known = [] {
    gpu::Vendors vendors = 0;
    for (const Vendor vendor : gpu::kVendors) {
      if (settings().disable || mpi_is_aware_of(vendor)) vendors |= only(vendor);
    }
    return vendors;
  }();
  return (gpu::loaded_vendors() & ~known) == 0;
}

void serve_queries() {
  serve<shim::kXQuery_cuda_support>(query<Vendor::cuda>);
  serve<shim::kXQuery_rocm_support>(query<Vendor::rocm>);
  serve<shim::kXQuery_hip_support>(query<Vendor::rocm>);
  serve<shim::kXGPU_query_support>(query_gpu);
}

}  // namespace convoy::mpi
