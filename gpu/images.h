// The compiled kernels, which are stored once, in libconvoy-kernels.so.
#pragma once

#include <vector>

#include "gpu/vendor.h"

namespace convoy::gpu {

using Image = std::string_view;

// In the order in which to offer them to the driver. For Level Zero, with fp64 and without.
__attribute__((visibility("default"))) std::vector<Image> kernel_images(Vendor vendor);

}  // namespace convoy::gpu
