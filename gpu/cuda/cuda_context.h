#pragma once

#include <memory>

#include "gpu/cuda/driver.h"

namespace convoy::gpu::cuda {

std::unique_ptr<Context> make_context(const Driver& driver, CUcontext context, int ordinal);

}  // namespace convoy::gpu::cuda
