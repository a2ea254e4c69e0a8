#pragma once

#include "gpu/device.h"

namespace convoy::transport {

// What another process of the node needs to open an allocation. It travels as plain bytes.
class Export {
 public:
  // Of the allocation that starts at `base`. Returns why there is none, or nothing.
  std::string make(gpu::Device& device, void* base);
  gpu::RegionAttempt open(gpu::Device& device, uint64_t bytes) const;

  // Such an export keeps the memory occupied until its maker withdraws it.
  bool has_descriptor() const { return handle_.descriptor >= 0; }
  void withdraw();

 private:
  gpu::IpcHandle handle_;
  int pid_ = 0;
};

}  // namespace convoy::transport
