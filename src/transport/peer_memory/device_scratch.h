#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "gpu/mailbox.h"
#include "gpu/slab_pool.h"
#include "transport/network.h"
#include "transport/peer_memory/export.h"

namespace convoy::transport {

// What a peer needs to reach a rank's device scratch.
struct ScratchExport {
  Export memory;
  gpu::Uuid gpu{};
  gpu::BusId bus = gpu::kNoBus;
  uint32_t slab_bytes = 0;  // 0 if there is no scratch
  int owner = 0;            // a world rank
  uint32_t serial = 0;      // of the slab
  uint32_t resets = 0;      // how often the owner has lost slabs to a reset
  gpu::Vendor vendor{};
  uint16_t nonce = 0;   // for the trial
  uint32_t offset = 0;  // in the slab
};

struct ScratchSlab final : gpu::Slab {
  ScratchSlab(gpu::Device& owner, std::unique_ptr<gpu::Region> region,
              const ScratchExport& described)
      : Slab(owner, region->bytes()), memory(std::move(region)), exported(described) {}
  ~ScratchSlab() override { exported.memory.withdraw(); }

  // Null if the network has refused it.
  const Registration* registration_with(Network& network);

  std::unique_ptr<gpu::Region> memory;
  ScratchExport exported;
  std::mutex registering;
  std::map<Network*, std::shared_ptr<Registration>> registrations;
  std::unique_ptr<gpu::Mailbox> mailbox;  // if the slab is one
};

inline char* address_of(const gpu::Chunk& scratch) {
  return scratch.slab<ScratchSlab>().memory->address() + scratch.offset();
}

// Another process's slab.
struct PeerSlab {
  std::unique_ptr<gpu::Region> memory;
  uint32_t resets = 0;
  std::atomic<bool> proven = false;  // bytes have gone both ways through it, and arrived
};

// The process's device scratch, which calls borrow while they run, and its mappings of other
// processes'. Both are kept: opening costs a millisecond, and a slab must not be freed while a peer
// has it open.
class DeviceScratch {
 public:
  // The cap is of scratch and mailboxes together.
  DeviceScratch(int owner, uint64_t cap, uint64_t largest_chunk);

  // A chunk of a ScratchSlab: `wanted` bytes or, if they are short, a half or quarter of that and
  // so on down to `least`. Refused without a reason if the cap is reached.
  Attempt<gpu::Chunk> take(gpu::Device& device, uint64_t wanted, uint64_t least);
  // A whole ScratchSlab that is a mailbox, or nothing.
  gpu::Chunk take_mailbox(gpu::Device& device);
  void forget_dead_slabs();

  Attempt<std::shared_ptr<PeerSlab>> open(gpu::Device& device, const ScratchExport& exported);

  // Every process must have done this before any is destroyed. It fails on a GPU that has faulted.
  bool close_all(Waiter& waiter);
  // If it failed anywhere: leaves the slabs for the end of the process to free.
  void leave_allocated();

 private:
  Attempt<std::shared_ptr<gpu::Slab>> make_slab(gpu::Device& device, uint64_t bytes);

  int owner_;
  gpu::SlabPool slabs_;
  gpu::SlabPool mailboxes_;
  std::atomic<uint32_t> serials_ = 0;
  std::atomic<uint32_t> resets_ = 0;
  std::mutex mutex_;
  // By owner and serial.
  std::map<std::tuple<int, uint32_t, gpu::Device*>, std::shared_ptr<PeerSlab>> opened_;
};

}  // namespace convoy::transport
