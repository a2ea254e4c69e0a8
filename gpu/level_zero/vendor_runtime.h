#pragma once

#include "gpu/vendor_runtime.h"

namespace convoy::gpu::ze {

// Only where the program has started Intel's driver, unless it may `load` the loader.
Connection connect(bool load);

}  // namespace convoy::gpu::ze
