#include "gpu/copy/entry_order.h"

namespace convoy::gpu {

void EntryOrder::capture(const Place& place, const ProgramStream& stream) {
  fences_.clear();
  reached_ = 0;
  if (place.device == nullptr || stream.is_none()) return;
  const auto add = [&](Device& device) {
    fences_.push_back(device.lease_fence(stream.handle_for(device)));
  };
  if (!place.on_several_devices || stream.owner() != nullptr)
    return add(stream.owner_for(*place.device));
  for (VendorRuntime* vendor_runtime : loaded_runtimes()) {
    for (Device* device : vendor_runtime->devices()) add(*device);
  }
}

bool EntryOrder::passed() {
  while (reached_ < fences_.size() && fences_[reached_]->reached()) ++reached_;
  return reached_ >= fences_.size();
}

void EntryOrder::wait(Waiter& waiter) {
  waiter.wait_until([&] { return passed(); }, [] { return true; });
}

}  // namespace convoy::gpu
