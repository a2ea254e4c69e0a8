#include "gpu/profiler.h"

#include <cstdlib>

#include "base/library.h"
#include "config.h"
#include "gpu/cuda/nvtx.h"

namespace convoy::gpu {

Profiler attached_profiler() {
#if CONVOY_HAVE_CUDA
  if (const Profiler nvtx = cuda::attached_profiler(); nvtx.begin != nullptr) return nvtx;
#endif
  // rocprofv3 announces itself by the first variable, and the older rocprof by the second.
  void* roctx = RTLD_DEFAULT;
  std::string refusal;
  if (std::getenv("ROCP_TOOL_LIBRARIES") != nullptr) {
    roctx = load_library({"librocprofiler-sdk-roctx.so.1", "librocprofiler-sdk-roctx.so"}, refusal);
  } else if (std::getenv("HSA_TOOLS_LIB") != nullptr) {
    roctx = load_library({"libroctx64.so.4", "libroctx64.so"}, refusal);
  } else {
    return {};
  }
  Profiler found;
  return find_symbol(roctx, "roctxRangeStartA", found.begin) &&
                 find_symbol(roctx, "roctxRangeStop", found.end)
             ? found
             : Profiler{};
}

}  // namespace convoy::gpu
