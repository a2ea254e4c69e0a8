// In place of images.cc, for a program that launches no kernel. The images take many megabytes.
#include "gpu/images.h"

namespace convoy::gpu {

std::vector<Image> kernel_images(Vendor /*vendor*/) { return {}; }

}  // namespace convoy::gpu
