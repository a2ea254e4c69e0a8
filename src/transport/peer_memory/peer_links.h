#pragma once

#include "gpu/host_buffer.h"
#include "transport/peer_memory/buffer_cache.h"
#include "transport/peer_memory/device_scratch.h"

namespace convoy::transport {

// The process's device memory that peers may open, and its mappings of theirs.
struct PeerMemory {
  DeviceScratch scratch;
  BufferCache buffers;
};

struct LinkFailure {
  enum class Kind : uint8_t { none, untrusted, refused, wrong_bytes };

  Kind kind = Kind::none;
  std::string cause{};  // empty if the user has asked for it
  const char* remedy = "";
};

// Whether settings and topology let one GPU reach another's memory.
LinkFailure check_peer_access(gpu::BusId own, gpu::BusId theirs);
LinkFailure open_peer_slab(PeerMemory& memory, gpu::Device& device, const ScratchExport& theirs,
                           std::shared_ptr<PeerSlab>& slab);
// For a trial.
LinkFailure wrong_bytes_between(gpu::BusId own, gpu::BusId theirs);

// One rank's mappings of the scratch of two or more members of its node, itself among them. Nothing
// here waits or talks to a peer: the caller carries the exports, and keeps the members in step.
class PeerLinks {
 public:
  PeerLinks(PeerMemory& memory, gpu::Device& device, int own_index, int members)
      : memory_(memory), device_(device), own_(own_index), addresses_(members) {}

  // For the other members. The chunk is of the device scratch, or empty.
  ScratchExport offer(const gpu::Chunk& chunk);
  // Whether it lies elsewhere than the last offer said.
  bool has_moved(const gpu::Chunk& chunk) const;
  // With every member's offer.
  LinkFailure open(const std::vector<ScratchExport>& offers);
  // Until the next offer.
  void close();
  // Whether another member's offer was of this rank's GPU.
  bool shares_gpu() const { return shares_gpu_; }
  // By member. Null for one that has no scratch.
  const std::vector<char*>& addresses() const { return addresses_; }

  // A mapping that opens may still lose or corrupt data, as over PCIe with the IOMMU on. So if any
  // member needs a trial, all write a pattern to the others, then read theirs, and then judge. Each
  // step must be complete on all before the next.
  bool needs_trial() const;
  void write_patterns(gpu::GpuQueue& queue);
  void read_patterns(gpu::GpuQueue& queue);
  LinkFailure judge();
  // Once no member has failed.
  void note_proven();

 private:
  int members() const { return static_cast<int>(addresses_.size()); }
  LinkFailure check_topology() const;

  PeerMemory& memory_;
  gpu::Device& device_;
  int own_;
  ScratchExport offered_;
  char* own_address_ = nullptr;
  bool shares_gpu_ = false;
  bool of_mailboxes_ = false;
  std::vector<ScratchExport> offers_;
  std::vector<gpu::Uuid> trusted_;  // by member: a GPU whose memory may be opened
  std::vector<std::shared_ptr<PeerSlab>> opened_;
  std::vector<char*> addresses_;
  std::optional<gpu::HostBuffer> patterns_;
};

}  // namespace convoy::transport
