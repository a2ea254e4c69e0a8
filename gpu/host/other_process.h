// Copies straight from and to the memory of another process, which the kernel may forbid.
#pragma once

#include <cstdint>

namespace convoy::gpu {

// These return 0, or an errno.
int read_from_process(int pid, void* to, const void* from, uint64_t bytes);
int write_to_process(int pid, void* to, const void* from, uint64_t bytes);

}  // namespace convoy::gpu
