// The one layer through which collectives, queued calls, messages and windows reach other processes
// of the node. A process has a pool of device memory and one of shared host memory, from which they
// all take leases, and one connection to each peer, which opens that peer's slabs and segments
// once.
#pragma once

#include "transport/device/buffer_cache.h"
#include "transport/device/peer_slab.h"
#include "transport/host/budget.h"
#include "transport/host/shared_pool.h"

namespace convoy::transport {

// Where a process is in its job.
struct Seat {
  int world_rank = 0;
  int node = 0;  // the least world rank on its node
  int rank_on_node = 0;
  int ranks_on_node = 1;
};

class Peers {
 public:
  // The cap is of device memory, and again of shared scratch.
  Peers(const Seat& own, uint64_t cap);

  // The slab that holds a peer's lease. The device gets the same one again, unless opening it was
  // refused. Null for as long as another context on that GPU is using that peer's memory. `own`
  // is that slab if it is on another GPU of this process.
  std::shared_ptr<PeerSlab> open(gpu::Device& device, const RemoteLease& theirs,
                                 const DeviceSlab* own = nullptr);
  // Likewise, the segment. The owner is a world rank, and may be this process.
  Attempt<std::shared_ptr<SharedSegment>> attach(int owner, const SharedLease& theirs);

  // Every process must have done this before any is destroyed. It fails on a GPU that has faulted.
  bool close_all(Waiter& waiter);

  const Seat seat;
  DevicePool device_memory;
  SharedPool shared_memory;
  Budget shared_scratch;
  BufferCache buffers;  // the programs' own

 private:
  struct Connection {
    std::list<std::shared_ptr<PeerSlab>> slabs;
    std::list<std::shared_ptr<SharedSegment>> segments;
    unsigned trials = 0;
  };

  std::mutex mutex_;
  std::map<int, Connection> connections_;  // by world rank
};

}  // namespace convoy::transport
