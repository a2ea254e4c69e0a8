#pragma once

#include "gpu/vendor_runtime.h"

namespace convoy::gpu::hip {

// Binds to the HIP runtime that the process has loaded or, if `load` is set, to the one it would
// get.
Connection connect(bool load);

}  // namespace convoy::gpu::hip
