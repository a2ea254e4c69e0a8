#include "gpu/copy/entry_order.h"

#include "base/settings.h"

namespace convoy::gpu {

void EntryOrder::capture(const Place& place) {
  fences_.clear();
  reached_ = 0;
  if (place.device == nullptr || settings().stream == StreamChoice::none) return;
  const auto add = [&](Device& device) {
    fences_.push_back(device.lease_fence(device.context().default_stream()));
  };
  if (!place.on_several_devices) return add(*place.device);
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
