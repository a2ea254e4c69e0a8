#pragma once

#include "transport/team.h"

namespace convoy::engine {

// One lease of device memory from each member of a node, as this rank's GPU sees them. Nothing here
// waits or talks to a peer: the caller carries the offers.
class PeerLeases {
 public:
  PeerLeases(transport::Team& team, gpu::Device& device)
      : peers_(team.peers()),
        device_(device),
        own_(team.node().rank()),
        addresses_(team.node().ranks()) {}

  // For the other members. The lease may be empty.
  transport::RemoteLease offer(const gpu::Lease& lease);
  // Whether it lies elsewhere than the last offer said.
  bool has_moved(const gpu::Lease& lease) const;
  // With every member's offer.
  void open(const std::vector<transport::RemoteLease>& offers);
  bool are_tried();
  // Once they are: why they cannot be used, if so.
  Detour detour() const;
  // Until the next offer.
  void close();

  // Whether another member's offer was of this rank's GPU.
  bool shares_gpu() const { return shares_gpu_; }
  // By member. Null for one that has no lease.
  const std::vector<char*>& addresses() const { return addresses_; }
  bool all_carry_flags() const;
  void note_that_all_carry_flags();

 private:
  transport::Peers& peers_;
  gpu::Device& device_;
  size_t own_;
  transport::RemoteLease offered_;
  bool shares_gpu_ = false;
  std::vector<std::shared_ptr<transport::PeerSlab>> opened_;  // null if it was not to be had
  std::vector<char*> addresses_;
};

}  // namespace convoy::engine
