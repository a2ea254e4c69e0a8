// A network may start well and yet reach nobody, say for a firewall, or spoil what is in a GPU.
// Once a call's data moves it is too late to step down, so it is tried at arming.
#pragma once

#include "mpi/bootstrap/placement.h"
#include "transport/peer_memory/device_scratch.h"

namespace convoy::mpi {

// Each rank sends to two on the next node: its counterpart, and that one's neighbour, whose card
// may be another. Both trials are collective, and return what went wrong here, or nothing.
class NetworkTrial {
 public:
  // Large enough for a card to fetch it by itself.
  static constexpr uint64_t kBytes = 256 * kKiB;

  NetworkTrial(transport::Network& network, int rank, const coll::Cluster& cluster,
               const std::vector<PeerInfo>& peers);

  std::string of_links() const;
  // Takes 2 * kBytes of device scratch that the network has registered. A rank that has none uses
  // host memory.
  std::string of_device_memory(gpu::Chunk scratch) const;

 private:
  struct Buffers {
    const char* out;
    char* in;
    uint64_t bytes;
    const transport::Registration* registration;
  };
  void exchange(const Buffers& buffers,
                FunctionRef<void(const PeerInfo& source, Waiter&)> examine) const;

  transport::Network& network_;
  PeerInfo own_;
  std::vector<PeerInfo> targets_;
  std::vector<PeerInfo> sources_;
};

}  // namespace convoy::mpi
