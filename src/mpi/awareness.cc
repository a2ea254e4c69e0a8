// Who knows about GPUs: what the MPI tells Convoy, and what Convoy tells the program.
#include "mpi/awareness.h"

#include "base/error.h"
#include "base/settings.h"
#include "gpu/backend.h"
#include "mpi/real.h"
#include "mpi/serve.h"

namespace convoy::mpi {
namespace {

constexpr int kCuda = 0;  // MPIX_GPU_SUPPORT_CUDA

bool mpi_is_gpu_aware() {
  // This one first, since MPICH's other query calls it by its PMPIX_ name, which is Convoy's.
  if (connection.real[shim::kXGPU_query_support] == nullptr)
    return real<shim::kXQuery_cuda_support>() == 1;
  int supported = 0;
  return real<shim::kXGPU_query_support>(kCuda, &supported) == MPI_SUCCESS && supported != 0;
}

bool convoy_says_yes() {
  try {
    return settings().advertise && !settings().disable && gpu::can_serve_gpus();
  } catch (const Error&) {
    return false;  // MPI_Init names the bad setting
  }
}

int query_cuda() { return convoy_says_yes() || mpi_is_gpu_aware() ? 1 : 0; }

int query_gpu(int kind, int* supported) {
  const bool ours = kind == kCuda && supported != nullptr && convoy_says_yes();
  if (!ours && connection.real[shim::kXGPU_query_support] != nullptr) {
    return real<shim::kXGPU_query_support>(kind, supported);
  }
  if (supported == nullptr) return MPI_ERR_ARG;
  *supported = kind == kCuda ? query_cuda() : 0;
  return MPI_SUCCESS;
}

}  // namespace

bool device_pointers_pass() {
  static const bool pass = settings().disable || mpi_is_gpu_aware();
  return pass;
}

void serve_queries() {
  serve<shim::kXQuery_cuda_support>(query_cuda);
  serve<shim::kXGPU_query_support>(query_gpu);
}

}  // namespace convoy::mpi
