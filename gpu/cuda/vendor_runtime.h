#pragma once

#include "gpu/vendor_runtime.h"

namespace convoy::gpu::cuda {

// Binds to the libcuda that the process has loaded or, if `load` is set, to the one it would get.
Connection connect(bool load);

}  // namespace convoy::gpu::cuda
