#pragma once

#include <cuda.h>

#include <map>
#include <string>

namespace emulator::cuda {

// The bytes of parameters that each kernel takes, by its name.
using Signatures = std::map<std::string, size_t>;

// Reads the part of a fatbin, or the PTX, that the emulated driver and GPU would choose.
CUresult read_image(const void* image, Signatures& signatures);

}  // namespace emulator::cuda
