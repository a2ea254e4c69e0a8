#pragma once

#include <atomic>
#include <mutex>

#include "mpi/bootstrap/placement.h"
#include "transport/channel.h"
#include "transport/ucx.h"

namespace convoy::mpi {

// The ways from this process to other nodes. UCX is loaded when a communicator first needs it.
class Networks {
 public:
  // `own` is Convoy's duplicate of MPI_COMM_WORLD.
  Networks(MPI_Comm own, const transport::Ucx::Job& job);

  transport::Port take_port();

  // Whether connecting without it would tie this process to a card that may be far from its GPU.
  bool must_know_gpu() const;

  // Collective. All ranks get a channel over the same network. `device` may be null.
  std::unique_ptr<transport::Channel> connect(const OutOfBand& ranks, const Placement& placement,
                                              gpu::Device* device, transport::Port port);

 private:
  bool agree_on_ucx(const OutOfBand& ranks, const Placement& placement);
  bool should_get_device_memory(const transport::Network& network, topology::Fabric fabric,
                                const gpu::Device& device) const;
  // Collective. Gives the vendors whose memory this rank may send, or nothing if links fail.
  std::optional<gpu::Vendors> try_out(transport::Network& network, const OutOfBand& ranks,
                                      const Placement& placement, gpu::Device* device);

  transport::Ucx::Job job_;
  std::unique_ptr<transport::Network> over_mpi_;
  // In a trial, which may take long each time.
  std::atomic<bool> ucx_has_failed_ = false;
  std::atomic<bool> device_memory_has_failed_ = false;
  std::atomic<transport::Network*> ucx_in_use_ = nullptr;
  std::once_flag ucx_tried_;
  Attempt<std::unique_ptr<transport::Ucx>> ucx_;
};

}  // namespace convoy::mpi
