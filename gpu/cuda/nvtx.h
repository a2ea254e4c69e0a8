#pragma once

#include "gpu/profiler.h"

namespace convoy::gpu::cuda {

Profiler attached_profiler();

}  // namespace convoy::gpu::cuda
