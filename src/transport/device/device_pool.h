#pragma once

#include <list>
#include <map>

#include "gpu/launch/signal_pad.h"
#include "gpu/memory/slab_pool.h"
#include "transport/device/export.h"
#include "transport/host/budget.h"
#include "transport/network/network.h"

namespace convoy::transport {

// What a peer needs to reach a lease of device memory. It travels as plain bytes.
struct RemoteLease {
  // Of a lease from a DevicePool, which may be empty.
  static RemoteLease of(const gpu::Lease& lease);

  Export memory;
  gpu::Uuid gpu{};
  gpu::BusId bus = gpu::kNoBus;
  uint32_t slab_bytes = 0;  // 0 if there is no lease
  int owner = 0;            // a world rank
  uint32_t serial = 0;      // of the slab
  uint32_t resets = 0;      // how often the owner has lost slabs to a reset
  gpu::Vendor vendor{};
  uint32_t offset = 0;  // in the slab
};

// A slab begins with its owner's pattern, and then with places where each process of the node may
// write others. With those, a peer tries its mapping and needs no help.
using Pattern = std::array<uint64_t, 8>;
constexpr int kTrialsAtOnce = 8;
Pattern pattern_of(const RemoteLease& slab, uint64_t trial);

class DeviceSlab final : public gpu::Slab {
 public:
  DeviceSlab(gpu::Device& owner, std::unique_ptr<gpu::Region> region, const RemoteLease& described);
  ~DeviceSlab() override;

  // Never waits. The first call starts to write it. No peer may try the slab before this holds.
  bool has_its_pattern();
  // Null if the network has refused it.
  const Registration* registration_with(Network& network);

  std::unique_ptr<gpu::Region> memory;
  RemoteLease exported;
  std::map<Network*, std::shared_ptr<Registration>> registrations;

 private:
  std::mutex mutex_;
  std::shared_ptr<Pattern> pattern_;
  Pool<gpu::Fence>::Lease upload_;
};

inline char* address_of(const gpu::Lease& lease) {
  return lease.slab<DeviceSlab>().memory->address() + lease.offset();
}

// All the device memory of this process that peers may open: scratch, signal pads and send buffers.
// Each slab is exported and registered once, and kept, since a peer may have it open.
class DevicePool {
 public:
  struct Pad {
    gpu::Device& device;
    gpu::Lease memory;
    std::unique_ptr<gpu::SignalPad> pad;
    std::atomic<bool> is_borrowed = true;  // its borrower clears these two
    std::atomic<bool> is_kept = false;     // by a persistent request, and so not one of the few
  };

  DevicePool(int owner, int processes_on_node, uint64_t cap);

  // `wanted` bytes or, if they are short, a half or quarter of that and so on down to `least`.
  // Refused without a reason if the cap is reached.
  Attempt<gpu::Lease> take(gpu::Device& device, uint64_t wanted, uint64_t least);
  uint64_t cap() const { return cap_; }
  uint64_t bytes_left() { return slabs_.bytes_left(); }
  // For one call. A few are kept, since a new one must be cleared. Both give null if there is none.
  std::shared_ptr<Pad> borrow_pad(gpu::Device& device);
  std::shared_ptr<Pad> make_pad(gpu::Device& device, uint64_t inbox_bytes);
  // For the scratch and pads that persistent requests keep between their starts.
  Budget& keeping() { return keeping_; }
  void forget_dead_slabs();

  void deregister();
  // Where a peer may still have them open: leaves the slabs for the end of the process to free.
  void leave_allocated();

 private:
  Attempt<std::shared_ptr<gpu::Slab>> make_slab(gpu::Device& device, uint64_t bytes);

  int owner_;
  uint64_t cap_;
  uint64_t header_bytes_;
  gpu::SlabPool slabs_;
  Budget keeping_{cap_ / 4};
  std::atomic<uint32_t> serials_ = 0;
  std::atomic<uint32_t> resets_ = 0;
  std::mutex lending_;
  std::list<std::shared_ptr<Pad>> pads_;
};

}  // namespace convoy::transport
