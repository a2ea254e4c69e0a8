#include "transport/device/export.h"

#include <unistd.h>

#include <utility>

namespace convoy::transport {

std::string Export::make(gpu::Device& device, void* base) {
  gpu::IpcHandle handle;
  std::string refusal = device.share(base, handle);
  handle_ = handle.bytes;
  if (!refusal.empty() || handle.descriptor < 0) return refusal;
  const Attempt<DescriptorClaim> offered = offer_descriptor(handle.descriptor);
  claim_ = offered.value;
  return offered.refusal;
}

gpu::RegionAttempt Export::open(gpu::Device& device, uint64_t bytes) const {
  gpu::IpcHandle handle{handle_};
  if (!has_descriptor()) return device.open(handle, bytes);
  const Attempt<int> fetched = fetch_descriptor(claim_);
  if (fetched.value < 0) return {nullptr, fetched.refusal};
  handle.descriptor = fetched.value;
  const std::unique_ptr<int, void (*)(const int*)> closer(&handle.descriptor,
                                                          [](const int* own) { close(*own); });
  return device.open(handle, bytes);
}

void Export::withdraw() {
  if (has_descriptor()) withdraw_descriptor(std::exchange(claim_, {}));
}

}  // namespace convoy::transport
