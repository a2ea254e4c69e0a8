#include "engine/agree/gpu_binding.h"

namespace convoy::engine {

GpuBinding::GpuBinding(gpu::Device& device, transport::Team& team)
    : device_(device),
      pool_(team.peers().device_memory),
      node_(team.node()),
      channel_(team.channel()),
      queue_(device.lease_queue()),
      peer_scratch_(team, device),
      peer_pads_(team, device),
      pinned_(node_.ranks()) {
  pool_.forget_dead_slabs();
  if (device.kernel_trouble().empty()) return;
  trouble_ = {
      Reason::no_kernel_image,
      text("cannot load kernels for the ", device.name(), " (", device.kernel_trouble(), ")"),
      traits(device.vendor()).without_kernels};
}

void GpuBinding::borrow_scratch(uint64_t wanted, uint64_t least,
                                std::optional<uint64_t> shared_bytes) {
  if (trouble_.reason == Reason::no_kernel_image) return;
  trouble_.reason = Reason::none;
  if (wanted == 0) return;
  auto [lease, refusal] = pool_.take(device_, wanted, least);
  lease_ = std::move(lease);
  if (lease_) {
    if (channel_ != nullptr && shared_bytes) prepare_net(*shared_bytes);
  } else if (refusal.empty()) {
    trouble_ = {Reason::scratch_cap, "other calls hold all the device scratch",
                "Have fewer pending at once, or raise CONVOY_SCRATCH."};
  } else {
    trouble_ = {Reason::no_device_scratch, text("cannot set up device scratch (", refusal, ")"),
                "Later calls try again; if the GPU is full, leave a few MiB free."};
  }
}

void GpuBinding::return_scratch() {
  if (kept_bytes_ > 0) pool_.keeping().give_back(std::exchange(kept_bytes_, 0));
  lease_ = {};
  if (!pad_) return;
  pad_->is_kept = false;
  std::exchange(pad_, nullptr)->is_borrowed = false;
}

bool GpuBinding::try_to_keep() {
  const uint64_t bytes = lease_.bytes() + (pad_ ? pad_->memory.bytes() : 0);
  if (!pool_.keeping().take(bytes)) return false;
  kept_bytes_ = bytes;
  if (pad_) pad_->is_kept = true;
  return true;
}

void GpuBinding::prepare_net(uint64_t shared_bytes) {
  const transport::Registration* registration =
      channel_->moves_memory_of(device_.vendor())
          ? lease_.slab<transport::DeviceSlab>().registration_with(channel_->network())
          : nullptr;
  if (registration != nullptr) {
    net_ = {transport::address_of(lease_), transport::address_of(lease_), registration};
  } else if (char* pinned = pinned_scratch(node_.rank(), shared_bytes)) {
    net_ = {pinned, node_.scratch(node_.rank())};
  } else {
    trouble_ = {Reason::no_pinning, "cannot pin memory for the network",
                "Check the limit on locked memory (ulimit -l)."};
  }
}

char* GpuBinding::pinned_scratch(int member, uint64_t bytes) {
  Pinned& pinned = pinned_[member];
  // A refusal may be for a shortage that passes, but may also take long.
  constexpr uint64_t kRarest = 1024;
  const uint64_t unpinned = pinned.region ? 0 : ++pinned.calls_without;
  const bool tries_again =
      unpinned > 0 && (unpinned == power_of_two_from(unpinned) || unpinned % kRarest == 0);
  if (bytes > pinned.bytes || tries_again) {
    pinned = {std::max(bytes, pinned.bytes), nullptr, unpinned};
    pinned.region = device_.pin(node_.scratch(member), pinned.bytes).value;
  }
  return pinned.region ? pinned.region->address() : nullptr;
}

bool GpuBinding::abandon() {
  lease_.withhold();
  // Until the queue is abandoned, since kernels report to its pinned memory.
  const auto pad = std::exchange(pad_, nullptr);
  if (pad) pad->memory.withhold();
  queue_ = {};
  if (!device_.has_abandoned_work()) return false;
  for (const Pinned& pinned : pinned_) device_.keep_for_abandoned_work(pinned.region);
  return true;
}

}  // namespace convoy::engine
