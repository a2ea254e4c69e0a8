// Who knows about GPUs: what the MPI tells Convoy, and what Convoy tells the program.
#include "mpi/route/awareness.h"

#include <cstdlib>

#include "base/error.h"
#include "base/library.h"
#include "base/settings.h"
#include "base/words.h"
#include "gpu/discovery/runtimes.h"
#include "mpi/entry/serve.h"
#include "mpi/pmpi/real.h"

namespace convoy::mpi {
namespace {

using gpu::Vendor;

// MPIX_GPU_SUPPORT_CUDA and MPIX_GPU_SUPPORT_HIP
constexpr int kind_of(Vendor vendor) { return vendor == Vendor::cuda ? 0 : 2; }

bool mpi_says_yes(Vendor vendor) {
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

#ifdef OPEN_MPI

bool sends_through_ucx() {
  // Of a component's name, in the structure that all Open MPI's versions share.
  constexpr size_t kNameAt = 84;
  const char* pml = nullptr;
  return find_symbol(RTLD_DEFAULT, "mca_pml_base_selected_component", pml) &&
         std::string_view(pml + kNameAt) == "ucx";
}

// Open MPI 4 answers for CUDA from its build, though a parameter may have switched the support off.
// Of ROCm it knows nothing, and leaves that to UCX.
bool mpi_seems_aware_of(Vendor vendor) {
  if (vendor == Vendor::rocm) {
    return mpi_says_yes(vendor) ||
           (loaded_library("libuct_rocm") != nullptr && sends_through_ucx());
  }
  const bool* is_on = nullptr;
  return mpi_says_yes(vendor) && (!find_symbol(RTLD_DEFAULT, "opal_cuda_support", is_on) || *is_on);
}

#else

// Cray's MPICH has this switch, and in older versions no query.
bool mpi_seems_aware_of(Vendor vendor) {
  const char* is_on = std::getenv("MPICH_GPU_SUPPORT_ENABLED");
  if (is_on == nullptr) return mpi_says_yes(vendor);
  return trim(is_on) == "1" &&
         (connection.real[shim::kXGPU_query_support] == nullptr || mpi_says_yes(vendor));
}

#endif

bool mpi_is_aware_of(Vendor vendor) {
  const Override told = settings().mpi_aware;
  return told == Override::automatic ? mpi_seems_aware_of(vendor) : told == Override::yes;
}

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
  const Vendor vendor = kind == kind_of(Vendor::cuda) ? Vendor::cuda : Vendor::rocm;
  const bool known = kind == kind_of(vendor);
  const bool ours = known && supported != nullptr && convoy_says_yes(vendor);
  if (!ours && connection.real[shim::kXGPU_query_support] != nullptr) {
    return real<shim::kXGPU_query_support>(kind, supported);
  }
  if (supported == nullptr) return MPI_ERR_ARG;
  *supported = ours || (known && mpi_says_yes(vendor)) ? 1 : 0;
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
