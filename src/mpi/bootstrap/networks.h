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
  Networks(MPI_Comm own, int world_rank);

  transport::Port take_port();

  // Collective. All ranks get a channel over the same network.
  std::unique_ptr<transport::Channel> connect(const OutOfBand& ranks, const coll::Cluster& cluster,
                                              const std::vector<PeerInfo>& peers,
                                              transport::Port port);

 private:
  transport::Ucx* ucx(gpu::BusId gpu);
  bool agree_on_ucx(const OutOfBand& ranks, gpu::BusId gpu, gpu::Vendors& device_memory);

  int world_rank_;
  std::unique_ptr<transport::Network> over_mpi_;
  std::atomic<bool> ucx_has_failed_ = false;  // a trial, which may take long each time
  std::atomic<transport::Network*> ucx_in_use_ = nullptr;
  std::once_flag ucx_tried_;
  Attempt<std::unique_ptr<transport::Ucx>> ucx_;
};

}  // namespace convoy::mpi
