#include "engine/agree/gpu_binding.h"

#include "base/settings.h"
#include "topology/discovery.h"

namespace convoy::engine {
namespace {

Detour obstacle_between(const ScratchExport& own, const std::vector<ScratchExport>& exports) {
  if (settings().peer_access == Override::yes) return {};
  std::optional<topology::Machine> machine;
  for (const ScratchExport& theirs : exports) {
    if (theirs.slab_bytes == 0 || theirs.gpu == own.gpu) continue;
    if (settings().peer_access == Override::no) return {Reason::no_peer_access};
    if (!machine) machine = topology::own_machine();
    if (machine->trusts_peer_access(own.bus, theirs.bus)) continue;
    return Detour::because(
        Reason::no_peer_access,
        text("GPUs ", topology::format_bus(own.bus), " and ", topology::format_bus(theirs.bus),
             " are linked only through a CPU, where peer access is often slow or corrupts data"),
        "If it is known to work here, set CONVOY_PEER_ACCESS=yes; else no.");
  }
  return {};
}

}  // namespace

GpuBinding::GpuBinding(gpu::Device& device, DeviceScratch& scratch, const transport::Node& node,
                       transport::Channel* channel)
    : device_(device),
      scratch_(scratch),
      node_(node),
      channel_(channel),
      queue_(device.lease_queue()),
      addresses_(node.ranks()),
      pinned_(node.ranks()) {
  scratch.forget_dead_slabs();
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
  auto& slab = chunk_.slab<ScratchSlab>();
  const bool direct = channel_->moves_memory_of(device_.vendor());
  if (direct) {
    std::call_once(slab.offered_to_network, [&] {
      slab.registration =
          channel_->network().register_memory(device_, slab.memory->address(), slab.bytes);
    });
  }
  if (direct && slab.registration) {
    net_ = {own_scratch(), own_scratch(), slab.registration.get()};
  } else if (char* pinned = pinned_scratch(node_.rank(), shared_bytes)) {
    net_ = {pinned, node_.scratch(node_.rank())};
  } else {
    trouble_ = Detour::because(Reason::no_pinning, "cannot pin memory for the network",
                               "Check the limit on locked memory (ulimit -l).");
  }
}

bool GpuBinding::has_moved() const {
  return chunk_ && (chunk_.slab<ScratchSlab>().exported.serial != export_.serial ||
                    chunk_.offset() != export_.offset);
}

const ScratchExport& GpuBinding::new_export() {
  static std::atomic<uint32_t> nonces = 0;
  export_ = chunk_ ? chunk_.slab<ScratchSlab>().exported : ScratchExport{};
  export_.offset = static_cast<uint32_t>(chunk_.offset());
  export_.nonce = ++nonces;
  return export_;
}

Detour GpuBinding::link(const std::vector<ScratchExport>& exports) {
  opened_.clear();
  std::fill(addresses_.begin(), addresses_.end(), nullptr);
  if (!chunk_) return {};
  // It depends only on the GPUs, and looking costs more than all the rest.
  const bool same_gpus =
      std::equal(exports.begin(), exports.end(), allowed_.begin(), allowed_.end(),
                 [](const ScratchExport& exported, const gpu::Uuid& gpu) {
                   return exported.slab_bytes == 0 || exported.gpu == gpu;
                 });
  if (!same_gpus) {
    if (Detour obstacle = obstacle_between(export_, exports); obstacle.reason != Reason::none) {
      return obstacle;
    }
    allowed_.resize(exports.size());
  }
  for (int rank = 0; rank < node_.ranks(); ++rank) {
    const ScratchExport& exported = exports[rank];
    if (exported.slab_bytes == 0) continue;
    allowed_[rank] = exported.gpu;
    if (rank == node_.rank()) {
      addresses_[rank] = own_scratch();
      continue;
    }
    auto [slab, refusal] = scratch_.open(device_, exported);
    if (!slab) {
      return Detour::because(
          Reason::ipc_refused,
          text("cannot open another rank's memory on ",
               exported.gpu == export_.gpu ? "the same GPU" : "another GPU", " (", refusal, ")"),
          "Let every rank see all GPUs of its node (in Slurm, without --gpus-per-task or"
          " --gpu-bind), and check that the GPUs have peer access.");
    }
    if (exported.gpu == export_.gpu) slab->proven = true;
    addresses_[rank] = slab->memory->address() + exported.offset;
    opened_.push_back(std::move(slab));
  }
  return {};
}

bool GpuBinding::has_unproven_links() const {
  return std::any_of(opened_.begin(), opened_.end(),
                     [](const auto& slab) { return !slab->proven; });
}

void GpuBinding::note_links_proven() {
  for (const std::shared_ptr<PeerSlab>& slab : opened_) slab->proven = true;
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
  queue_ = {};
  if (!device_.has_abandoned_work()) return false;
  for (const Pinned& pinned : pinned_) device_.keep_for_abandoned_work(pinned.region);
  return true;
}

}  // namespace convoy::engine
