#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tests/mpi/gpu.h"

namespace test {

const char* name(Memory memory);
inline bool on_gpu(Memory memory) { return memory >= Memory::device; }

class RawBuffer {
 public:
  RawBuffer(Memory memory, size_t bytes);
  ~RawBuffer();
  RawBuffer(const RawBuffer&) = delete;
  RawBuffer& operator=(const RawBuffer&) = delete;

  char* address() const { return address_; }
  // On a device, this only queues the copy on the default stream, as cudaMemcpy may.
  void write(size_t offset, const void* data, size_t bytes);
  // Does not wait for Convoy's streams.
  void read(size_t offset, void* data, size_t bytes) const;

 private:
  Memory memory_;
  char* address_ = nullptr;
};

template <class T>
class Buffer : public RawBuffer {
 public:
  Buffer(Memory memory, const std::vector<T>& values)
      : RawBuffer(memory, values.size() * sizeof(T)), size_(values.size()) {
    set(values);
  }
  Buffer(Memory memory, size_t size, T value = {}) : Buffer(memory, std::vector<T>(size, value)) {}

  T* data() const { return reinterpret_cast<T*>(address()); }
  int count() const { return static_cast<int>(size_); }
  void set(const std::vector<T>& values) { write(0, values.data(), size_ * sizeof(T)); }
  std::vector<T> get() const {
    std::vector<T> values(size_);
    read(0, values.data(), size_ * sizeof(T));
    return values;
  }

 private:
  size_t size_;
};

}  // namespace test
