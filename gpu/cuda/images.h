#pragma once

#include <vector>

namespace convoy::gpu::cuda {

// The compiled kernels, in the order in which to offer them to the driver.
std::vector<const void*> kernel_images();

}  // namespace convoy::gpu::cuda
