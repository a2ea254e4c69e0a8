// The compiled kernels, which are part of the library.
#pragma once

#include <vector>

#include "gpu/vendor.h"

namespace convoy::gpu {

// In the order in which to offer them to the driver.
std::vector<const void*> kernel_images(Vendor vendor);

}  // namespace convoy::gpu
