#pragma once

#include "gpu/level_zero/driver.h"

namespace convoy::gpu::ze {

std::unique_ptr<Context> make_context(Driver& driver, Handle device);

}  // namespace convoy::gpu::ze
