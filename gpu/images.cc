#include "gpu/images.h"

#include "config.h"

// PTX must end in a zero byte, which does the others no harm. A bundle aligns its parts to pages.
#define CONVOY_EMBED(symbol, file)       \
  asm(".pushsection .rodata\n"           \
      ".balign 4096\n"                   \
      ".local " #symbol "\n" #symbol     \
      ":\n"                              \
      ".incbin \"" file                  \
      "\"\n"                             \
      ".local " #symbol "_end\n" #symbol \
      "_end:\n"                          \
      ".byte 0\n"                        \
      ".popsection");                    \
  extern "C" __attribute__((visibility("hidden"))) const char symbol[], symbol##_end[]  // NOLINT
#define CONVOY_IMAGE(symbol) Image(symbol, symbol##_end - (symbol))

#if CONVOY_HAVE_CUDA
CONVOY_EMBED(convoy_cuda_fatbin, "gpu/kernels/kernels.fatbin");
#endif
#if CONVOY_HAVE_PORTABLE_PTX
CONVOY_EMBED(convoy_cuda_ptx, "gpu/kernels/kernels.ptx");
#endif
#if CONVOY_HAVE_ROCM
CONVOY_EMBED(convoy_hip_bundle, "gpu/kernels/kernels.hipfb");
#endif
#if CONVOY_HAVE_SPIRV
CONVOY_EMBED(convoy_spirv, "gpu/kernels/kernels.spv");
CONVOY_EMBED(convoy_spirv_without_fp64, "gpu/kernels/kernels-without-fp64.spv");
#endif

namespace convoy::gpu {

std::vector<Image> kernel_images([[maybe_unused]] Vendor vendor) {
  std::vector<Image> images;
#if CONVOY_HAVE_CUDA
  if (vendor == Vendor::cuda) images.push_back(CONVOY_IMAGE(convoy_cuda_fatbin));
#endif
#if CONVOY_HAVE_PORTABLE_PTX
  if (vendor == Vendor::cuda) images.push_back(CONVOY_IMAGE(convoy_cuda_ptx));
#endif
#if CONVOY_HAVE_ROCM
  if (vendor == Vendor::rocm) images.push_back(CONVOY_IMAGE(convoy_hip_bundle));
#endif
#if CONVOY_HAVE_SPIRV
  if (vendor == Vendor::level_zero)
    images = {CONVOY_IMAGE(convoy_spirv), CONVOY_IMAGE(convoy_spirv_without_fp64)};
#endif
  return images;
}

}  // namespace convoy::gpu
