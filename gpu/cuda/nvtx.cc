#include "gpu/cuda/nvtx.h"

#include <cstdlib>

#include "config.h"

#ifdef HAVE_NVTX3_NVTOOLSEXT_H
#include <nvtx3/nvToolsExt.h>
#endif

namespace convoy::gpu::cuda {

Profiler attached_profiler() {
#ifdef HAVE_NVTX3_NVTOOLSEXT_H
  // Nsight names its library there, and NVTX loads it at the first range.
  if (std::getenv("NVTX_INJECTION64_PATH") != nullptr) return {nvtxRangeStartA, nvtxRangeEnd};
#endif
  return {};
}

}  // namespace convoy::gpu::cuda
