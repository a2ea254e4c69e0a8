#include "gpu/cuda/images.h"

#include "config.h"

// PTX must end in a zero byte, which does a fatbin no harm.
#define CONVOY_EMBED(symbol, file)   \
  asm(".pushsection .rodata\n"       \
      ".balign 64\n"                 \
      ".local " #symbol "\n" #symbol \
      ":\n"                          \
      ".incbin \"" file              \
      "\"\n"                         \
      ".byte 0\n"                    \
      ".popsection");                \
  extern "C" __attribute__((visibility("hidden"))) const char symbol[]  // NOLINT

CONVOY_EMBED(convoy_cuda_fatbin, "gpu/cuda/kernels.fatbin");
#if CONVOY_HAVE_PORTABLE_PTX
CONVOY_EMBED(convoy_cuda_ptx, "gpu/cuda/kernels.ptx");
#endif

namespace convoy::gpu::cuda {

std::vector<const void*> kernel_images() {
#if CONVOY_HAVE_PORTABLE_PTX
  return {convoy_cuda_fatbin, convoy_cuda_ptx};
#else
  return {convoy_cuda_fatbin};
#endif
}

}  // namespace convoy::gpu::cuda
