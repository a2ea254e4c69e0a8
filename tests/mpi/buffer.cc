#include "tests/mpi/buffer.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

namespace test {

const char* name(Memory memory) {
  return std::array{"host", "pinned", "device", "managed", "pool"}[static_cast<size_t>(memory)];
}

RawBuffer::RawBuffer(Memory memory, size_t bytes) : memory_(memory) {
  bytes = std::max<size_t>(bytes, 1);
  if (memory != Memory::host) use_own_gpu();
  address_ = static_cast<char*>(memory == Memory::host ? std::malloc(bytes)
                                                       : gpu().allocate(memory, bytes));
}

RawBuffer::~RawBuffer() {
  if (memory_ == Memory::host) {
    std::free(address_);
    return;
  }
  gpu().finish_default_stream();
  gpu().free(memory_, address_);
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes what the buffer holds
void RawBuffer::write(size_t offset, const void* data, size_t bytes) {
  if (bytes == 0) return;
  if (on_gpu(memory_)) return gpu().write(address_ + offset, data, bytes);
  std::memcpy(address_ + offset, data, bytes);
}

void RawBuffer::read(size_t offset, void* data, size_t bytes) const {
  if (bytes == 0) return;
  if (on_gpu(memory_)) return gpu().read(data, address_ + offset, bytes);
  std::memcpy(data, address_ + offset, bytes);
}

}  // namespace test
