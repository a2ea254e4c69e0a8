// In place of libconvoy-kernels.so, for a program that launches no kernel.
#include "gpu/images.h"

namespace convoy::gpu {

std::vector<Image> kernel_images(Vendor /*vendor*/) { return {}; }

}  // namespace convoy::gpu
