#pragma once

#include <memory>

#include "base/mapping.h"
#include "gpu/device.h"
#include "tools/bench/setup/case.h"

namespace convoy::bench {

// Memory of any kind. If that is a GPU's, it has a pinned twin on the host.
class Buffer {
 public:
  // Throws if the memory is refused. Plain host memory needs no device.
  Buffer(Memory memory, uint64_t bytes, gpu::Device* device);

  char* address() const { return on_gpu_ ? on_gpu_->address() : on_host(); }
  char* on_host() const { return host_.address(); }
  // Between the two, if they are two. Complete on return.
  void upload(uint64_t bytes) { copy(address(), on_host(), bytes); }
  void download(uint64_t bytes) { copy(on_host(), address(), bytes); }

 private:
  void copy(char* to, const char* from, uint64_t bytes);

  Mapping host_;
  std::unique_ptr<gpu::Region> pinned_;
  std::unique_ptr<gpu::Region> on_gpu_;
  gpu::QueueLease queue_;
};

struct Buffers {
  Buffers(Memory memory, uint64_t bytes, gpu::Device* device)
      : memory(memory), input(memory, bytes, device), output(memory, bytes, device) {}

  Memory memory;
  Buffer input;
  Buffer output;
  uint64_t calls = 0;  // made on them so far
};

}  // namespace convoy::bench
