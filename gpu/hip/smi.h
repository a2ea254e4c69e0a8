#pragma once

#include "gpu/wiring.h"

namespace convoy::gpu::hip {

// Adds the xGMI links among the GPUs that the wiring lists, if ROCm SMI is installed. Unlike HIP,
// it knows their widths, and GPUs that are hidden from the process.
void add_xgmi_links(Wiring& wiring);

}  // namespace convoy::gpu::hip
