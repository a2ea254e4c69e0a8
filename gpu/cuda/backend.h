#pragma once

#include "gpu/backend.h"

namespace convoy::gpu::cuda {

// Binds to the libcuda that the process has loaded or, if `load` is set, to the one it would get.
Attempt<std::unique_ptr<Backend>> connect(bool load);

bool driver_is_loaded();

}  // namespace convoy::gpu::cuda
