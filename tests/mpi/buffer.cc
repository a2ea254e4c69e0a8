#include "tests/mpi/buffer.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "tests/mpi/gpu.h"

namespace test {

const char* name(Memory memory) {
  return std::array{"host", "pinned", "device", "managed", "pool"}[static_cast<size_t>(memory)];
}

RawBuffer::RawBuffer(Memory memory, size_t bytes) : memory_(memory) {
  bytes = std::max<size_t>(bytes, 1);
  if (memory == Memory::host) {
    address_ = static_cast<char*>(std::malloc(bytes));
    return;
  }
#if CONVOY_HAVE_CUDA
  use_own_gpu();
  auto* pointer = reinterpret_cast<CUdeviceptr*>(&address_);
  if (memory == Memory::pinned) CU(cuMemHostAlloc, reinterpret_cast<void**>(&address_), bytes, 0);
  if (memory == Memory::device) CU(cuMemAlloc, pointer, bytes);
  if (memory == Memory::managed) CU(cuMemAllocManaged, pointer, bytes, CU_MEM_ATTACH_GLOBAL);
  if (memory == Memory::pool) CU(cuMemAllocAsync, pointer, bytes, CU_STREAM_LEGACY);
#endif
}

RawBuffer::~RawBuffer() {
  if (memory_ == Memory::host) {
    std::free(address_);
    return;
  }
#if CONVOY_HAVE_CUDA
  CU(cuStreamSynchronize, CU_STREAM_LEGACY);
  if (memory_ == Memory::pinned) {
    CU(cuMemFreeHost, address_);
  } else {
    CU(cuMemFree, reinterpret_cast<CUdeviceptr>(address_));
  }
#endif
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes what the buffer holds
void RawBuffer::write(size_t offset, const void* data, size_t bytes) {
  if (bytes == 0) return;
  if (!on_gpu(memory_)) std::memcpy(address_ + offset, data, bytes);
#if CONVOY_HAVE_CUDA
  if (on_gpu(memory_))
    CU(cuMemcpyHtoD, reinterpret_cast<CUdeviceptr>(address_ + offset), data, bytes);
#endif
}

void RawBuffer::read(size_t offset, void* data, size_t bytes) const {
  if (bytes == 0) return;
  if (!on_gpu(memory_)) std::memcpy(data, address_ + offset, bytes);
#if CONVOY_HAVE_CUDA
  if (on_gpu(memory_))
    CU(cuMemcpyDtoH, data, reinterpret_cast<CUdeviceptr>(address_ + offset), bytes);
#endif
}

}  // namespace test
