#pragma once

#include "gpu/wiring.h"

namespace convoy::gpu::cuda {

// Adds the NVLinks of the GPUs that the wiring lists, if NVML is installed.
void add_nvlinks(Wiring& wiring);

}  // namespace convoy::gpu::cuda
