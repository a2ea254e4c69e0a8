#pragma once

#include <string>

namespace convoy::run {

// Makes a GPU near this process's CPUs its device 0, and leaves the others visible. The ranks of a
// node each get another, as long as there are any. Throws an Error if there is no GPU.
void put_nearest_gpu_first();

}  // namespace convoy::run
