#pragma once

#include <memory>

#include "gpu/hip/runtime.h"

namespace convoy::gpu::hip {

std::unique_ptr<Context> make_context(const Runtime& runtime, int ordinal);

}  // namespace convoy::gpu::hip
