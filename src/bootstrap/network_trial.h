// A network may start well and yet reach nobody, say for a firewall, or spoil what is in a GPU.
// Once a call's data moves it is too late to step down, so it is tried at arming.
#pragma once

#include <set>

#include "bootstrap/placement.h"
#include "transport/device/device_pool.h"

namespace convoy {

// A peer may need this process's MPI to move before it can answer.
class ProbingWaiter final : public Waiter {
 public:
  ProbingWaiter(transport::Network& over_mpi, int timeout)
      : Waiter(timeout, true), over_mpi_(over_mpi) {}

 private:
  void look(const Stall& stall) override {
    over_mpi_.probe(0);
    Waiter::look(stall);
  }

  transport::Network& over_mpi_;
};

// Each rank sends to two on the next node: its counterpart, and that one's neighbour, whose card
// may be another. The trial is collective, and returns what went wrong here, or nothing.
class NetworkTrial {
 public:
  // Large enough for a card to fetch it by itself.
  static constexpr uint64_t kBytes = 256 * kKiB;

  // The trials that need not be made again, for the memory that this rank has offered in them.
  class Passed {
   public:
    void add(const NetworkTrial& trial, gpu::Vendors offered);
    bool has(const NetworkTrial& trial, gpu::Vendors offered);

   private:
    std::mutex mutex_;
    std::set<std::tuple<const transport::Network*, gpu::Vendors, int>> targets_;
  };

  NetworkTrial(transport::Network& network, transport::Network& over_mpi, int rank,
               const Placement& placement);

  // Of kBytes, or of none to try only the links. For device memory, it takes 2 * kBytes of scratch
  // that the network has registered. A rank that has none uses host memory.
  std::string run(uint64_t bytes, gpu::Lease scratch = {}) const;

 private:
  transport::Network& network_;
  transport::Network& over_mpi_;
  PeerInfo own_;
  std::vector<PeerInfo> targets_;
  std::vector<PeerInfo> sources_;
};

}  // namespace convoy
