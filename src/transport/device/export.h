#pragma once

#include "gpu/device.h"
#include "transport/device/descriptor_server.h"

namespace convoy::transport {

// What another process of the node needs to open an allocation. It travels as plain bytes.
class Export {
 public:
  // Of the allocation that starts at `base`. Returns why there is none, or nothing.
  std::string make(gpu::Device& device, void* base);
  gpu::RegionAttempt open(gpu::Device& device, uint64_t bytes) const;

  // Such an export keeps the memory occupied until its maker withdraws it.
  bool has_descriptor() const { return claim_.secret != 0; }
  void withdraw();

 private:
  decltype(gpu::IpcHandle::bytes) handle_{};
  DescriptorClaim claim_{};
};

}  // namespace convoy::transport
