#include "transport/peer_memory/peer_links.h"

#include <cstring>

#include "base/settings.h"
#include "topology/discovery.h"

namespace convoy::transport {
namespace {

using Pattern = std::array<uint64_t, 32>;
using topology::format_bus;

Pattern pattern_of(const ScratchExport& offer) {
  Pattern pattern{};
  for (size_t i = 0; i < pattern.size(); ++i)
    pattern[i] = mix(mix(mix(0, offer.owner), offer.nonce), i);
  return pattern;
}

// In scratch, each member has two places: for what it has written there, and for what was read from
// it. A rank's own pattern lies in the first of its own.
char* written_by(char* scratch, int member) { return scratch + 2 * sizeof(Pattern) * member; }
char* read_from(char* scratch, int member) { return written_by(scratch, member) + sizeof(Pattern); }

}  // namespace

LinkFailure check_peer_access(gpu::BusId own, gpu::BusId theirs) {
  if (settings().peer_access == Override::yes) return {};
  if (settings().peer_access == Override::no) return {LinkFailure::Kind::untrusted};
  if (topology::own_machine().trusts_peer_access(own, theirs)) return {};
  return {LinkFailure::Kind::untrusted,
          text("GPUs ", format_bus(own), " and ", format_bus(theirs),
               " are linked only through a CPU, where peer access is often slow or corrupts data"),
          "If it is known to work here, set CONVOY_PEER_ACCESS=yes; else no."};
}

LinkFailure open_peer_slab(PeerMemory& memory, gpu::Device& device, const ScratchExport& theirs,
                           std::shared_ptr<PeerSlab>& slab) {
  auto opened = memory.scratch.open(device, theirs);
  // It may lie where its owner has freed a buffer that is still mapped here.
  if (!opened.value && memory.buffers.close_unused()) opened = memory.scratch.open(device, theirs);
  slab = std::move(opened.value);
  if (slab) return {};
  return {
      LinkFailure::Kind::refused,
      text("cannot open another rank's memory on ",
           theirs.gpu == device.uuid() ? "the same GPU" : "another GPU", " (", opened.refusal, ")"),
      "Let every rank see all GPUs of its node (in Slurm, without --gpus-per-task or"
      " --gpu-bind), and check that the GPUs have peer access."};
}

LinkFailure wrong_bytes_between(gpu::BusId own, gpu::BusId theirs) {
  return {LinkFailure::Kind::wrong_bytes,
          text("a trial of peer access between GPUs ", format_bus(own), " and ", format_bus(theirs),
               " gave wrong bytes"),
          "Have the IOMMU and PCIe ACS turned off, or set CONVOY_PEER_ACCESS=no."};
}

ScratchExport PeerLinks::offer(const gpu::Chunk& chunk) {
  static std::atomic<uint16_t> nonces = 0;
  offered_ = chunk ? chunk.slab<ScratchSlab>().exported : ScratchExport{};
  offered_.offset = static_cast<uint32_t>(chunk.offset());
  offered_.nonce = ++nonces;
  own_address_ = chunk ? address_of(chunk) : nullptr;
  of_mailboxes_ = chunk && chunk.slab<ScratchSlab>().mailbox;
  return offered_;
}

bool PeerLinks::has_moved(const gpu::Chunk& chunk) const {
  return chunk && (chunk.slab<ScratchSlab>().exported.serial != offered_.serial ||
                   chunk.offset() != offered_.offset);
}

LinkFailure PeerLinks::check_topology() const {
  // It depends only on the GPUs, and looking costs more than all the rest.
  const auto same_gpu = [](const ScratchExport& offer, const gpu::Uuid& gpu) {
    return offer.slab_bytes == 0 || offer.gpu == gpu;
  };
  if (std::equal(offers_.begin(), offers_.end(), trusted_.begin(), trusted_.end(), same_gpu))
    return {};
  for (const ScratchExport& theirs : offers_) {
    if (same_gpu(theirs, offered_.gpu)) continue;
    LinkFailure failure = check_peer_access(offered_.bus, theirs.bus);
    if (failure.kind != LinkFailure::Kind::none) return failure;
  }
  return {};
}

void PeerLinks::close() {
  offered_ = {};
  opened_.clear();
}

LinkFailure PeerLinks::open(const std::vector<ScratchExport>& offers) {
  offers_ = offers;
  shares_gpu_ = false;
  opened_.clear();
  std::fill(addresses_.begin(), addresses_.end(), nullptr);
  if (own_address_ == nullptr) return {};
  if (LinkFailure failure = check_topology(); failure.kind != LinkFailure::Kind::none)
    return failure;
  trusted_.resize(offers.size());
  addresses_[own_] = own_address_;
  for (int member = 0; member < members(); ++member) {
    const ScratchExport& theirs = offers[member];
    if (theirs.slab_bytes > 0) trusted_[member] = theirs.gpu;
    if (theirs.slab_bytes == 0 || member == own_) continue;
    std::shared_ptr<PeerSlab> slab;
    if (LinkFailure failure = open_peer_slab(memory_, device_, theirs, slab); !slab) return failure;
    const bool same_gpu = theirs.gpu == offered_.gpu;
    // A mailbox's trial is of more than the mapping.
    if (same_gpu && !of_mailboxes_) slab->proven = true;
    shares_gpu_ |= same_gpu;
    addresses_[member] = slab->memory->address() + theirs.offset;
    opened_.push_back(std::move(slab));
  }
  return {};
}

bool PeerLinks::needs_trial() const {
  return std::any_of(opened_.begin(), opened_.end(),
                     [](const auto& slab) { return !slab->proven; });
}

void PeerLinks::note_proven() {
  for (const std::shared_ptr<PeerSlab>& slab : opened_) slab->proven = true;
}

void PeerLinks::write_patterns(gpu::GpuQueue& queue) {
  const Pattern pattern = pattern_of(offered_);
  patterns_.emplace(device_, 2 * sizeof pattern * members());
  std::memcpy(patterns_->address(), pattern.data(), sizeof pattern);
  char* source = written_by(own_address_, own_);
  queue.copy(source, patterns_->address(), sizeof pattern);
  gpu::Work work;
  for (int member = 0; member < members(); ++member) {
    if (member == own_ || addresses_[member] == nullptr) continue;
    work.add_copy({written_by(addresses_[member], own_)}, {source}, sizeof pattern);
  }
  queue.run(work);
}

void PeerLinks::read_patterns(gpu::GpuQueue& queue) {
  gpu::Work work;
  for (int member = 0; member < members(); ++member) {
    if (addresses_[member] == nullptr) continue;
    work.add_copy({read_from(own_address_, member)}, {written_by(addresses_[member], member)},
                  sizeof(Pattern));
  }
  queue.run(work);
  queue.copy(patterns_->address(), own_address_, 2 * sizeof(Pattern) * members());
}

LinkFailure PeerLinks::judge() {
  const gpu::HostBuffer found = std::move(*patterns_);
  patterns_.reset();
  for (int member = 0; member < members(); ++member) {
    const Pattern expected = pattern_of(offers_[member]);
    const auto is_right = [&](const auto& place) {
      return std::memcmp(place(found.address(), member), expected.data(), sizeof expected) == 0;
    };
    if (addresses_[member] == nullptr || (is_right(written_by) && is_right(read_from))) continue;
    return wrong_bytes_between(offered_.bus, offers_[member].bus);
  }
  return {};
}

}  // namespace convoy::transport
