#include "transport/device/peer_slab.h"

#include <cstring>

#include "base/settings.h"
#include "topology/discovery.h"

namespace convoy::transport {
namespace {

using topology::format_bus;

// Whether settings and topology let one GPU reach another's memory.
Detour check_peer_access(gpu::BusId own, gpu::BusId theirs) {
  if (settings().peer_access == Override::yes) return {};
  if (settings().peer_access == Override::no) return {Reason::no_peer_access};
  if (topology::own_machine().trusts_peer_access(own, theirs)) return {};
  return {Reason::no_peer_access,
          text("GPUs ", format_bus(own), " and ", format_bus(theirs),
               " are linked only through a CPU, where peer access is often slow or corrupts data"),
          "If it is known to work here, set CONVOY_PEER_ACCESS=yes; else no."};
}

}  // namespace

PeerSlab::PeerSlab(gpu::Device& device, const RemoteLease& theirs, int place, const DeviceSlab* own)
    : device_(device), theirs_(theirs), place_(place), is_tried_(true) {
  const bool same_gpu = theirs.gpu == device.uuid();
  if (!same_gpu) detour_ = check_peer_access(device.bus(), theirs.bus);
  if (detour_) return;
  gpu::RegionAttempt opened =
      theirs.vendor != device.vendor() ? gpu::RegionAttempt::refused("it is another vendor's")
      : own != nullptr ? device.reach(own->device, own->memory->address(), own->bytes)
                       : theirs.memory.open(device, theirs.slab_bytes);
  memory_ = std::move(opened.value);
  is_tried_ = same_gpu || !memory_;
  if (memory_) return;
  if (own != nullptr) {
    detour_ = {Reason::no_peer_access};
    return;
  }
  detour_ = {Reason::ipc_refused,
             text("cannot open another rank's memory on ",
                  same_gpu ? "the same GPU" : "another GPU", " (", opened.refusal, ")"),
             "Let every rank see all GPUs of its node (in Slurm, without --gpus-per-task or"
             " --gpu-bind), and check that the GPUs have peer access."};
}

PeerSlab::~PeerSlab() {
  if (!queue_) return;
  queue_ = {};
  device_.keep_for_abandoned_work(memory_);
}

void PeerSlab::start_trial() {
  constexpr uint64_t kBytes = sizeof(Pattern);
  char* host = patterns_.emplace(device_, 3 * kBytes, gpu::HostBuffer::Use::bounce).address();
  std::memcpy(host, pattern_of(theirs_, place_).data(), kBytes);
  std::memset(host + kBytes, 0, 2 * kBytes);
  queue_ = device_.lease_queue(true);
  // By a kernel if it can be, since that is how data will go.
  char* for_kernels = address_for_kernels(device_, host);
  char* own = for_kernels != nullptr ? for_kernels : host;
  const auto copy = [&](char* to, char* from) {
    if (for_kernels == nullptr) return queue_->copy(to, from, kBytes);
    gpu::Work work;
    work.add_copy({to}, {from}, kBytes);
    queue_->run(work);
  };
  copy(address() + place_ * kBytes, own);
  copy(own + kBytes, address() + place_ * kBytes);
  copy(own + 2 * kBytes, address());
  ticket_ = queue_->mark();
}

bool PeerSlab::advance_trial() {
  const std::lock_guard lock(trying_);
  if (is_tried_) return true;
  if (ticket_ == gpu::kAlreadyDone) start_trial();
  if (!queue_->reached(ticket_)) return false;
  const auto* found = reinterpret_cast<const Pattern*>(patterns_->address());
  if (found[1] != found[0] || found[2] != pattern_of(theirs_, 0)) {
    detour_ = {Reason::failed_trial,
               text("a trial of peer access between GPUs ", format_bus(device_.bus()), " and ",
                    format_bus(theirs_.bus), " gave wrong bytes"),
               "Have the IOMMU and PCIe ACS turned off, or set CONVOY_PEER_ACCESS=no."};
  }
  queue_ = {};
  patterns_.reset();
  return is_tried_ = true;
}

}  // namespace convoy::transport
