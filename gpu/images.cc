#include "gpu/images.h"

#include "config.h"

// PTX must end in a zero byte, which does the others no harm. A bundle aligns its parts to pages.
#define CONVOY_EMBED(symbol, file)   \
  asm(".pushsection .rodata\n"       \
      ".balign 4096\n"               \
      ".local " #symbol "\n" #symbol \
      ":\n"                          \
      ".incbin \"" file              \
      "\"\n"                         \
      ".byte 0\n"                    \
      ".popsection");                \
  extern "C" __attribute__((visibility("hidden"))) const char symbol[]  // NOLINT

#if CONVOY_HAVE_CUDA
CONVOY_EMBED(convoy_cuda_fatbin, "gpu/kernels/kernels.fatbin");
#endif
#if CONVOY_HAVE_PORTABLE_PTX
CONVOY_EMBED(convoy_cuda_ptx, "gpu/kernels/kernels.ptx");
#endif
#if CONVOY_HAVE_ROCM
CONVOY_EMBED(convoy_hip_bundle, "gpu/kernels/kernels.hipfb");
#endif

namespace convoy::gpu {

std::vector<const void*> kernel_images([[maybe_unused]] Vendor vendor) {
  std::vector<const void*> images;
#if CONVOY_HAVE_CUDA
  if (vendor == Vendor::cuda) images.push_back(convoy_cuda_fatbin);
#endif
#if CONVOY_HAVE_PORTABLE_PTX
  if (vendor == Vendor::cuda) images.push_back(convoy_cuda_ptx);
#endif
#if CONVOY_HAVE_ROCM
  if (vendor == Vendor::rocm) images.push_back(convoy_hip_bundle);
#endif
  return images;
}

}  // namespace convoy::gpu
