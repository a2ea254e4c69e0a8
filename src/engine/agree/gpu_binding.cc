#include "engine/agree/gpu_binding.h"

namespace convoy::engine {

GpuBinding::GpuBinding(gpu::Device& device, transport::PeerMemory& memory, transport::Team& team)
    : device_(device),
      scratch_(memory.scratch),
      node_(team.node()),
      channel_(team.channel()),
      queue_(device.lease_queue()),
      links_(memory, device, node_.rank(), node_.ranks()),
      mailbox_links_(memory, device, node_.rank(), node_.ranks()),
      pinned_(node_.ranks()) {
  scratch_.forget_dead_slabs();
  if (device.kernel_trouble().empty()) return;
  trouble_ = Detour::because(
      Reason::no_kernel_image,
      text("cannot load kernels for the ", device.name(), " (", device.kernel_trouble(), ")"),
      traits(device.vendor()).without_kernels);
}

void GpuBinding::borrow_scratch(uint64_t wanted, uint64_t least, uint64_t shared_bytes) {
  if (trouble_.reason == Reason::no_kernel_image) return;
  trouble_.reason = Reason::none;
  if (wanted == 0) return;
  auto [chunk, refusal] = scratch_.take(device_, wanted, least);
  chunk_ = std::move(chunk);
  if (chunk_) {
    if (channel_ != nullptr) prepare_net(shared_bytes);
  } else if (refusal.empty()) {
    trouble_ = Detour::because(Reason::scratch_cap, "other calls hold all the device scratch",
                               "Have fewer pending at once, or raise CONVOY_SCRATCH.");
  } else {
    trouble_ = Detour::because(Reason::no_device_scratch,
                               text("cannot set up device scratch (", refusal, ")"),
                               "Later calls try again; if the GPU is full, leave a few MiB free.");
  }
}

void GpuBinding::prepare_net(uint64_t shared_bytes) {
  const transport::Registration* registration =
      channel_->moves_memory_of(device_.vendor())
          ? chunk_.slab<transport::ScratchSlab>().registration_with(channel_->network())
          : nullptr;
  if (registration != nullptr) {
    net_ = {transport::address_of(chunk_), transport::address_of(chunk_), registration};
  } else if (char* pinned = pinned_scratch(node_.rank(), shared_bytes)) {
    net_ = {pinned, node_.scratch(node_.rank())};
  } else {
    trouble_ = Detour::because(Reason::no_pinning, "cannot pin memory for the network",
                               "Check the limit on locked memory (ulimit -l).");
  }
}

char* GpuBinding::pinned_scratch(int member, uint64_t bytes) {
  Pinned& pinned = pinned_[member];
  if (bytes > pinned.bytes) {
    pinned = {bytes, nullptr};
    pinned.region = device_.pin(node_.scratch(member), bytes).value;
  }
  return pinned.region ? pinned.region->address() : nullptr;
}

bool GpuBinding::abandon() {
  chunk_.withhold();
  mailbox_.withhold();
  queue_ = {};
  if (!device_.has_abandoned_work()) return false;
  for (const Pinned& pinned : pinned_) device_.keep_for_abandoned_work(pinned.region);
  return true;
}

}  // namespace convoy::engine
