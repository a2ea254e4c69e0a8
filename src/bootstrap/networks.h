#pragma once

#include <atomic>
#include <mutex>

#include "base/settings.h"
#include "bootstrap/network_trial.h"
#include "transport/network/channel.h"
#include "transport/network/ucx.h"
#include "transport/peers.h"

namespace convoy {

// The ways from this process to other nodes. UCX is loaded when it is first needed.
class Networks {
 public:
  Networks(transport::Peers& peers, int world_size, std::unique_ptr<transport::Network> over_mpi,
           NetworkChoice choice)
      : peers_(peers), world_size_(world_size), over_mpi_(std::move(over_mpi)), choice_(choice) {}

  transport::Port take_port();

  // Whether connecting without it would tie this process to a card that may be far from its GPU.
  bool must_know_gpu() const;

  // Collective. All ranks get a channel over the same network. `device` may be null.
  std::unique_ptr<transport::Channel> connect(const Bootstrap& ranks, const Placement& placement,
                                              gpu::Device* device, transport::Port port);

  // For a link between two processes, which makes a trial of its own.
  struct ForMessages {
    transport::Ucx* ucx = nullptr;  // null if they are to be left to MPI
    bool takes_device_memory = false;
  };
  ForMessages for_messages(const gpu::Device& device);

 private:
  // Returns false if UCX is not wanted.
  bool start_ucx(topology::Fabric fabric, gpu::BusId gpu);
  bool is_ucx_worth_using(topology::Fabric fabric) const;
  bool agree_on_ucx(const Bootstrap& ranks, const Placement& placement);
  bool should_get_device_memory(const transport::Network& network, topology::Fabric fabric,
                                const gpu::Device& device) const;
  // Collective. Gives the vendors whose memory this rank may send, or nothing if links fail.
  std::optional<gpu::Vendors> try_out(transport::Network& network, const Bootstrap& ranks,
                                      const Placement& placement, gpu::Device* device);

  transport::Peers& peers_;
  int world_size_;
  std::unique_ptr<transport::Network> over_mpi_;
  NetworkChoice choice_;
  NetworkTrial::Passed passed_;
  // In a trial, which may take long each time.
  std::atomic<bool> ucx_has_failed_ = false;
  std::atomic<bool> device_memory_has_failed_ = false;
  std::atomic<transport::Network*> ucx_in_use_ = nullptr;
  std::once_flag ucx_tried_;
  Attempt<std::unique_ptr<transport::Ucx>> ucx_;
};

}  // namespace convoy
