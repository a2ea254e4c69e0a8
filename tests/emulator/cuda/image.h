#pragma once

#include "tests/emulator/cuda/face.h"

namespace emulator::cuda {

// Reads the part of a fatbin, or the PTX, that the emulated driver and GPU would choose.
CUresult read_image(const void* image, Signatures& signatures);

}  // namespace emulator::cuda
