#include "mpi/pmpi/awareness.h"

#include <cstdlib>
#include <cstring>

#include "base/library.h"
#include "base/settings.h"
#include "gpu/discovery/runtimes.h"
#include "mpi/pmpi/real.h"

namespace convoy::mpi {
namespace {

using gpu::Vendor;

#ifdef OPEN_MPI

// No public call names the component that sends. If its description is not laid out as version 2 of
// Open MPI's component interface has it, the answer is no, and Convoy stages device memory.
bool sends_through_ucx() {
  struct Component {
    std::array<int, 3> version;
    std::array<char, 16> project;
    std::array<int, 3> project_version;
    std::array<char, 32> framework;
    std::array<int, 3> framework_version;
    std::array<char, 64> name;
  };
  const Component* pml = nullptr;
  return find_symbol(RTLD_DEFAULT, "mca_pml_base_selected_component", pml) &&
         pml->version[0] == 2 && std::memcmp(pml->framework.data(), "pml", 4) == 0 &&
         std::memcmp(pml->name.data(), "ucx", 4) == 0;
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
  return trim(is_on) == "1" && (!mpi_has(shim::kXGPU_query_support) || mpi_says_yes(vendor));
}

#endif

}  // namespace

bool mpi_is_aware_of(Vendor vendor) {
  const Override told = settings().mpi_aware;
  return told == Override::automatic ? mpi_seems_aware_of(vendor) : told == Override::yes;
}

bool mpi_says_yes(Vendor vendor) {
  // This one first, since MPICH's other queries call it by its PMPIX_ name, which is Convoy's.
  if (mpi_has(shim::kXGPU_query_support)) {
    int supported = 0;
    return real<shim::kXGPU_query_support>(traits(vendor).mpix_kind, &supported) == MPI_SUCCESS &&
           supported != 0;
  }
  for (int i = shim::kXQuery_cuda_support; i <= shim::kXQuery_hip_support; ++i) {
    const auto query = static_cast<Function>(i);
    const auto& names = traits(vendor).mpix_queries;
    if (std::count(names.begin(), names.end(), std::string_view(name_of(query))) > 0 &&
        mpi_has(query) && reinterpret_cast<int (*)()>(RealFunctions::entry(query))() == 1) {
      return true;
    }
  }
  return false;
}

bool convoy_says_yes(Vendor vendor) {
  try {
    return !settings().disable && (settings().mpi_aware == Override::yes ||
                                   (settings().advertise && gpu::can_serve(vendor)));
  } catch (const Error&) {
    return false;  // MPI_Init names the bad setting
  }
}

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

}  // namespace convoy::mpi
